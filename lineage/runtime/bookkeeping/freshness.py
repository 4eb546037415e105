"""Whether what a database holds is what a model would build."""

from collections.abc import Iterable

from lineage.compiler.dependencies import checksum, fingerprint, inputs, upstream
from lineage.model import Project, Table, TableKind, fault
from lineage.runtime.bookkeeping.ledger import Ledger
from lineage.runtime.engines import Engine, EngineError
from lineage.sql.names import table_node


class InputStates:
    """What each table holds, in short. A table is stale when this changes for one of its inputs."""

    def __init__(self, project: Project, ledger: Ledger) -> None:
        self.project = project
        self.ledger = ledger
        self._places = {name: place for place, name in enumerate(project.tables)}
        self._known: dict[tuple[str, int], object] = {}

    def of_inputs(self, table: Table) -> str:
        """Without the later tables that its foreign keys refer to, which do not decide its rows."""
        place = self._places[table.name]
        earlier = (name for name in inputs(table, self.project) if self._places[name] < place)
        return checksum([self._of(self.project.tables[name]) for name in earlier])

    def look_at_externals(self, names: Iterable[str]) -> None:
        """Raises LineageError if the database lacks an external table among these."""
        for name in sorted(names):
            if self.project.tables[name].kind == TableKind.EXTERNAL:
                self._of(self.project.tables[name])

    def _of(self, table: Table) -> object:
        engine, node = self.ledger.engine, table_node(table.schema, table.relation)
        entry = self.ledger.tables.get(table.name)
        key = table.name, entry.run if entry and table.kind != TableKind.EXTERNAL else 0
        if key not in self._known:
            if table.kind == TableKind.EXTERNAL:
                self._known[key] = _external_digest(engine, table)
            else:  # other clients may have added rows to a real table
                is_real = entry and ("table", table.name, table.name) in self.ledger.objects
                self._known[key] = key, is_real and engine.count(node.sql(engine.dialect))
        return self._known[key]


def _external_digest(engine: Engine, table: Table) -> str:
    try:
        return engine.digest(table_node(table.schema, table.relation).sql(engine.dialect))
    except EngineError as error:
        raise fault(
            f"the model does not define {table.name}, and {engine.label} does not offer it: "
            + error.message.partition("\n")[0],
            table.location,
            "create it in the database, or define it in the model",
        ) from None


def require_built(engine: Engine, project: Project, tables: Iterable[str] | None = None) -> None:
    """Refuse a database unless it holds these tables, and all they need, as the model has them.

    By default, all the model's tables. The project must be `described`. Raises LineageError.
    """
    ledger = Ledger(engine)
    if not ledger.exists:
        raise fault(f"{engine.label} was not built by lineage", fix="build it with `lineage run`")
    needed = project.tables.keys() if tables is None else upstream(tables, project)
    states, present = InputStates(project, ledger), engine.relation_names()
    for table in (table for name, table in project.tables.items() if name in needed):
        entry = ledger.tables.get(table.name)
        command = "lineage run"
        if table.kind == TableKind.EXTERNAL:
            continue
        if not entry or engine.key(table.name) not in present:
            problem = f"was built from a different model, or only in part: it lacks {table.name}"
        elif entry.definition != fingerprint(table, project):
            problem = f"was built from a different model: {table.name} is defined in another way"
            command += " --reset" if entry.is_loaded else ""
        elif not (entry.is_loaded or table.journal_of) and (
            entry.input_state != states.of_inputs(table)
        ):
            problem = f"is out of date: what {table.name} reads has changed since it was built"
        else:
            continue
        raise fault(
            f"{engine.label} {problem}",
            table.location,
            f"bring it up to date with `{command}`, or name the model that built it with -m",
        )
