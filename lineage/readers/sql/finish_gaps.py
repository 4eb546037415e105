"""Making gaps of the statements that were not followed, once all tables and routines are known."""

import hashlib
import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from functools import cached_property

from lineage.graph_search import reachable
from lineage.model import Function, Gap, Table, TableKind, table_name
from lineage.readers.sql.cursor import Name
from lineage.readers.sql.final_names import FinalNames
from lineage.readers.sql.script import Code, Script, Unfollowed
from lineage.readers.sql.script_table import Reference
from lineage.readers.sql.unfollowed import function_code, routines_called, routines_named
from lineage.sql.types.builtin_functions import is_builtin

_MOVES_NO_DATA = re.compile(
    r"pg_\w+|set_config|setval|version|\w+_version|moddatetime|tsvector_update_trigger\w*"
    r"|create_(hypertable|distributed_table|reference_table)|add_compression_policy"
)
"""Functions of PostgreSQL and its extensions, which scripts call for their effect."""
_CATALOG = re.compile(r"pg_|information_schema\.")


def pin_later_tables(script: Script) -> None:
    """Find the tables that came after their gaps, before a waiting statement renames them."""
    for one in script.unfollowed:
        for reference in (reference for found in one.tables.values() for reference in found):
            reference.table = script.target(reference)


def keep_tables_read(script: Script) -> None:
    """A table from which a gap takes rows stays in the model, even if it is dropped later."""
    for one in script.unfollowed:
        found = [code.mentions for code in (*one.codes, *one.earlier_routines)]
        written = {name for m in found for name in (*m.writes, *m.defines)}
        for name in {name for m in found for name in (*m.reads, *m.possible)}:
            if written - {name}:
                script.named_by_gaps += one.tables.get(name, ())


class GapBuilder:
    def __init__(self, script: Script, final_names: FinalNames) -> None:
        self._script, self.final_names = script, final_names
        self._tables = {final_names.name(table): table for table in final_names.tables}
        self._known: Collection[str] = ()

    def add_gaps(self, known: Collection[str]) -> None:
        """Add the gaps, and tell functions what they read. `known` has every language's tables."""
        script, definitions, self._known = self._script, self._script.definitions, known
        gaps = {one: self.gap_of(one) for one in script.unfollowed if self._matters(one)}
        for at, function in enumerate(definitions.functions):
            if not function.body and function.definition:
                one = Unfollowed(_function_gap(function), [function_code(function)])
                gap, called = self.gap_of(one), routines_called(one.codes, script)
                reads = tuple(name for name in gap.reads if not _CATALOG.match(name))
                calls = tuple(dict.fromkeys(code.routine for code in called))
                reads_any = bool(function.lowering and gap.reads_any) and not (
                    _writes(gap) or self._heirs(self._tables)
                )
                definitions.needs_lowering |= reads_any
                definitions.functions[at] = replace(
                    function, reads=reads, calls=calls, reads_any=reads_any
                )
                one.is_followed = function.steps is not None
                if reads or _writes(gap) or gap.reads_any or function.language == "sql":
                    verb = one.codes[0].mentions.verb
                    gaps[one] = self._with_effect(replace(gap, reads=reads), verb)
        self._pass_through_files(gaps)
        self._fire_triggers(gaps)
        kept = [one for one, gap in gaps.items() if _writes(gap) or not one.needs_writes]
        definitions.gaps += (gaps[one] for one in kept if not one.is_followed)
        definitions.not_run += (gaps[one] for one in kept if one.is_followed)

    def is_step(self, name: str) -> bool:
        return name in self._tables and self._tables[name].is_step

    def outline(self, name: str) -> Table | None:
        """What the statements declare of a table."""
        table = self._tables.get(name)
        if not table:
            return None
        columns = table.own_columns
        is_whole = not (table.broken or table.definition or table.edits)
        return Table(
            *self.final_names.of_table(table),
            table.location,
            table.kind,
            tuple(columns),
            fixed_columns=is_whole and len(columns) == len(table.columns) > 0,
            description=table.description,
        )

    def _with_effect(self, gap: Gap, verb: str) -> Gap:
        """A function runs as it is on PostgreSQL, and gives the right rows unless it does this."""
        effects = {
            "runs SQL that cannot be seen": gap.reads_any or gap.writes_any,
            f"the {verb} in it changes rows" if verb else "changes tables": gap.writes,
            "reads a table that others inherit from": self._heirs(gap.reads),
        }
        effect = next((effect for effect, applies in effects.items() if applies), None)
        reason = f"{gap.reason}, and {effect}"
        return replace(gap, reason=reason, changes_rows=True) if effect else gap

    def _matters(self, one: Unfollowed) -> bool:
        tables = (self._script.target(r) for found in one.tables.values() for r in found)
        return not (one.unless and all(table and one.unless(table) for table in tables))

    def _codes(self, one: Unfollowed) -> list[Code]:
        called = routines_called(one.codes, self._script)
        return list(dict.fromkeys((*one.codes, *one.earlier_routines, *called)))

    def gap_of(self, one: Unfollowed) -> Gap:
        gap, codes = one.gap, self._codes(one)
        reads: list[str] = []
        writes: list[str] = []
        for code in codes:
            found = code.mentions
            reads += self._names(found.reads, code, one)
            reads += (n for n in self._names(found.possible, code, one) if n in self._known)
            writes += self._names(found.defines, code, one)
            writes += self._holding_rows(self._names(found.writes, code, one))
        runs = (name for code in codes for name in code.mentions.runs)
        if undefined := next(filter(self._is_undefined, runs), None):
            fix = f"add the definition of {undefined} to the model, or take the call out"
            gap = replace(gap, fix=gap.fix if gap.is_error else fix)
        return replace(
            gap,
            reads=tuple(dict.fromkeys((*reads, *self._heirs(reads)))),
            writes=tuple(dict.fromkeys(writes)),
            reads_any=bool(undefined) or any(code.mentions.reads_any for code in codes),
            writes_any=bool(undefined) or any(code.mentions.writes_any for code in codes),
            checksum=hashlib.sha256(" ".join(c.checksum for c in codes).encode()).hexdigest(),
        )

    def _is_undefined(self, name: Name) -> bool:
        is_harmless = is_builtin(name.relation) or _MOVES_NO_DATA.fullmatch(name.relation)
        return not is_harmless and not any(routines_named([name], self._script))

    def _names(self, names: Iterable[Name], code: Code, one: Unfollowed) -> Iterator[str]:
        """A routine looks a name up when it runs, on its own path or on its caller's."""
        at = one.gap.location
        for name in names:
            references = list(one.tables.get(name, ()))
            if code.routine:
                paths = dict.fromkeys((code.search_path, one.codes[0].search_path))
                references += (Reference(name, at, path, None) for path in paths)
            found = [self._meant(reference) for reference in references]
            if any(meant is not None for meant in found):
                yield from filter(None, found)
            elif references:
                namesakes = self._by_relation.get(name.relation.lower(), ())
                is_anywhere = code.routine and not name.schema and namesakes
                written = self.final_names.of_reference(references[0])
                yield from namesakes if is_anywhere else [written]

    def _meant(self, reference: Reference) -> str | None:
        """The model's table; empty if it has left the model, and None if nothing defines it."""
        script, name = self._script, self.final_names.of_reference(reference)
        if table := script.target(reference):
            return name if self._tables.get(name) is table else ""
        schemas = () if reference.name.schema else reference.search_path
        wanted = [*(table_name(schema, reference.name.relation) for schema in schemas), name]
        namesakes = self._by_relation.get(reference.name.relation.lower(), ())
        return next((n for w in wanted for n in namesakes if script.key(n) == script.key(w)), None)

    @cached_property
    def _by_relation(self) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        for name in sorted(self._known):
            found.setdefault(name.rpartition(".")[2].lower(), []).append(name)
        return found

    def _holding_rows(self, names: Iterable[str]) -> list[str]:
        """These tables, and those whose rows a write to them reaches."""

        def reached(name: str) -> list[str]:
            table, others = self._tables.get(name), list[Reference]()
            if table and table.kind is TableKind.VIEW:
                others += table.references()
            elif table and table.partition:
                others.append(table.partition.parent)
            return [*map(self.final_names.of_reference, others), *self._heirs([name])]

        return list(reachable(names, reached))

    def _heirs(self, names: Iterable[str]) -> list[str]:
        tables = (self._tables[name] for name in names if name in self._tables)
        return [self.final_names.name(heir) for one in tables for heir in one.descendants()]

    def _pass_through_files(self, gaps: dict[Unfollowed, Gap]) -> None:
        """What one statement writes to a file, another may load."""
        found = {one: [code.mentions for code in self._codes(one)] for one in gaps}
        exported = [
            n for one in gaps if any(m.exports for m in found[one]) for n in gaps[one].reads
        ]
        for one, gap in gaps.items():
            if exported and any(mentions.imports for mentions in found[one]):
                gaps[one] = replace(gap, reads=tuple(dict.fromkeys((*gap.reads, *exported))))

    def _fire_triggers(self, gaps: dict[Unfollowed, Gap]) -> None:
        """A write also does what the triggers and rules on its tables do."""
        triggers: dict[str, list[Gap]] = {}
        for one, gap in gaps.items():
            for table in self._names(filter(None, [one.fired_by]), one.codes[0], one):
                triggers.setdefault(table, []).append(gap)
        for one, gap in gaps.items() if triggers else ():
            fired, writes = [gap], list(gap.writes)
            for table in writes if not (gap.is_error or one.fired_by) else ():
                fired += triggers.get(table, ())
                writes += {n: None for other in fired for n in other.writes if n not in writes}
            gaps[one] = replace(
                gap,
                reads=tuple(dict.fromkeys(name for other in fired for name in other.reads)),
                writes=tuple(writes),
                reads_any=any(other.reads_any for other in fired),
                writes_any=any(other.writes_any for other in fired),
            )


def _writes(gap: Gap) -> bool:
    return bool(gap.writes or gap.writes_any)


def _function_gap(function: Function) -> Gap:
    language = function.language
    why = "is not one query that can be read" if language == "sql" else f"is in {language}"
    return Gap(
        function.location,
        f"the body of the function {function.name} is not followed: it {why}",
        "to see what it reads, write the body as one SELECT, in LANGUAGE sql",
        changes_rows=False,
        function=function.name,
    )
