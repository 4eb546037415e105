"""The variables of a PL/pgSQL function at one point of its code, and what names mean there."""

from dataclasses import dataclass, replace

from sqlglot import exp

from lineage.model import DataType, Diagnostics, Function, Parameter, Project
from lineage.model.datatype import BOOLEAN
from lineage.readers.sql.cursor import Cursor
from lineage.readers.sql.step_tables import is_one_value
from lineage.sql import trees
from lineage.sql.annotations import function_of, set_type
from lineage.sql.explicit import NotOneQuery, resolved_body
from lineage.sql.names import call_name, find_on_path, name_of, table_references
from lineage.sql.resolve.operand_roles import is_aggregate
from lineage.sql.types.builtin_functions import is_builtin
from lineage.transpile.prepare import underlying


@dataclass(eq=False)
class Local:
    name: str
    type: DataType | None
    not_null: bool = False
    fields: "dict[str, Local] | None" = None
    """Of a record."""


LocalValues = dict[Local, exp.Expr]


class FunctionScope:
    def __init__(self, function: Function, project: Project) -> None:
        self.function, self.project = function, project
        self.found = Local("found", BOOLEAN)
        self.scopes = [(function.name.rpartition(".")[2], {"found": self.found})]
        self.values: LocalValues = {self.found: exp.false()}

    def _held(self, kind: Cursor) -> DataType:
        """The type of a parameter or a result, whose sizes do not count."""
        datatype = self._type(kind)
        datatype = datatype and underlying(datatype, self.project.types)
        is_row = not datatype or datatype.fields or datatype.name in self.project.tables
        if not datatype or is_row or datatype.name.startswith(("any", "record", "trigger", "void")):
            raise NotOneQuery(f"the type {datatype or kind.text}")
        return replace(
            datatype, sizes=(), element=datatype.element and replace(datatype.element, sizes=())
        )

    def _type(self, kind: Cursor) -> DataType | None:
        if "%" not in kind.words():
            return kind.datatype()
        *table, name = parts = kind.parts()
        if variable := self._find(parts):
            return variable.type
        return self._columns(table).get(name)

    def _columns(self, parts: list[str]) -> dict[str, DataType | None]:
        node = trees.table_node(parts[-2] if parts[1:] else None, parts[-1] if parts else "")
        table = self.project.tables.get(self._table_name(node))
        return {c.name: c.stored_type for c in table.columns if not c.hidden} if table else {}

    def _table_name(self, node: exp.Table) -> str:
        schema = find_on_path(node.name, self.function.search_path, self.project.tables)
        if schema and not node.db:
            node.set("db", trees.identifier(schema))
        return name_of(node)

    def _find(self, parts: list[str]) -> Local | None:
        """`variable` or `record.field`, either of them after a block's label or not."""
        for label, names in reversed(self.scopes):
            for name, *rest in (parts, parts[1:]) if parts[0] == label and parts[1:] else (parts,):
                if (variable := names.get(name)) and not rest:
                    return variable
                if variable and variable.fields is not None and len(rest) == 1:
                    return variable.fields.get(rest[0])
        return None

    def _value(self, code: Cursor) -> exp.Expr:
        query = self._resolved(code.selected())
        value: exp.Expr = query.selects[0].unalias()
        is_bare = is_one_value(query) and not value.find(exp.AggFunc, exp.Window)
        return value.pop() if is_bare else query.subquery()

    def _resolved(self, query: exp.Query) -> exp.Query:
        """The explicit query, with each variable's present value in the place of its name."""
        for table in table_references(query):
            if (name := self._table_name(table)) not in self.project.tables:
                raise NotOneQuery(f"the table {name}, which the model does not keep")
        for test in list(query.find_all(exp.Is)):
            self._test_fields(test)
        known = {variable: at for at, variable in enumerate(self.values, 1)}
        bare: dict[Local, str] = {}
        options, unread = self.function.definition.lower(), set[Local]()
        for node in list(query.find_all(exp.Column, exp.Parameter)):
            parts = (
                [p.name for p in node.parts] if isinstance(node, exp.Column) else [f"${node.name}"]
            )
            if (variable := self._find(parts)) not in known or not variable:
                continue
            is_key = isinstance(node.parent, (exp.Group, exp.Ordered))
            if (
                isinstance(node, exp.Column)
                and not node.table
                and (is_key or "use_variable" not in options)
            ):
                bare[variable] = node.name  # the resolver tells whether it is a column
                unread |= set() if is_key or "use_column" in options else {variable}
            else:
                node.replace(exp.Parameter(this=trees.literal(known[variable])))
        parameters = tuple(Parameter(bare.get(one, ""), one.type) for one in known)
        faults = Diagnostics()
        query = resolved_body(
            replace(self.function, parameters=parameters), query, self.project, faults
        )
        faults.settle({})
        for call in query.find_all(exp.Anonymous):
            name = call_name(call) or ""
            if not (function_of(call) or is_builtin(name) or name.startswith("hll_")):
                raise NotOneQuery(f"a call of {name}, which the model does not define")
        for one in filter(is_aggregate, query.dfs()):
            if one.find(exp.Parameter) and not one.find(exp.Column):  # it would be the caller's
                raise NotOneQuery("an aggregate of a variable alone")
        values = list(self.values.items())
        for node in list(query.find_all(exp.Parameter)):
            variable, value = values[int(node.name) - 1]
            node.replace(set_type(value.copy(), variable.type))
            unread.discard(variable)
        if unread:  # PostgreSQL refuses that
            raise NotOneQuery(f"{min(one.name for one in unread)} as both a variable and a column")
        return query

    def _test_fields(self, test: exp.Is) -> None:
        """A record IS NULL if all its fields are, and IS NOT NULL if none is."""
        name = test.this
        is_plain = isinstance(name, exp.Column) and isinstance(test.expression, exp.Null)
        record = self._find([part.name for part in name.parts]) if is_plain else None
        if record and record.fields:
            each = trees.is_set if test.args.get("negate") else trees.is_null
            fields = (each(trees.column(field, name.name)) for field in record.fields)
            test.replace(exp.Paren(this=trees.all_of(fields)))
