"""Making variables and giving them values, as steps and, where it is constant, as text."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

from sqlglot import exp

from lineage.readers.sql.cursor import Cursor
from lineage.readers.sql.procedural.constant_text import NOT_KNOWN, TEXTS, Texts, any_of, texts_of
from lineage.readers.sql.procedural.languages import language_of
from lineage.readers.sql.procedural.stored_code import StoredCode
from lineage.readers.sql.script import Script
from lineage.readers.sql.script_table import ScriptTable
from lineage.readers.sql.sql_in_strings import HOLE
from lineage.readers.sql.step_tables import assign, new_step
from lineage.readers.sql.variables import VALUE, Scope, Variable
from lineage.sql import trees


class Values:
    def __init__(self, script: Script) -> None:
        self.script, self.order, self.variables = script, script.order, script.variables
        self.language = language_of(script.dialect)
        self.steps: dict[str, ScriptTable] = {}
        self._holders: dict[str, Variable] = {}
        self.row_texts: dict[str, list[Texts]] = {}
        """What each field of a record's step may hold."""
        self.text_places: dict[str, Cursor] = {}
        """The statement that first put a text together. Dynamic SQL is shown there."""
        self.assigned: list[Variable] = []
        self.routines: dict[str, list[StoredCode]] = {}
        """By their last name in lower case."""

    def declare(self, variable: Variable, name: str = "") -> None:
        """Snowflake's queries name it with a colon."""
        names, name = self.variables.scopes[-1].names, name or variable.name
        names[name] = variable
        if self.language.mark == ":" and not self.language.bare_calls:
            names[f":{name}"] = variable

    @contextmanager
    def scope(self, label: str = "", outer: Sequence[Scope] | None = None) -> Iterator[Scope]:
        """With `outer`, the code sees only those beside its own."""
        variables, scope = self.variables, Scope(label.lower(), {})
        before = variables.scopes
        variables.scopes = [*(before if outer is None else outer), scope]
        try:
            yield scope
        finally:
            variables.scopes = before

    def new_step(self, label: str, code: Cursor, columns: Sequence[str] = ()) -> ScriptTable:
        step = new_step(label, code, self.script, tuple(columns))
        self.steps[step.name.relation] = step
        return step

    def new_variable(self, name: str, code: Cursor, *, is_record: bool = False) -> Variable:
        step = self.new_step(name, code, () if is_record else (VALUE,))
        variable = Variable(name.lower(), step.name.relation, is_record=is_record)
        self._holders |= {} if is_record else {variable.step: variable}
        return variable

    def texts(self, value: exp.Expr, code: Cursor, *, is_of_rows: bool = False) -> Texts:
        value, variables = value.copy(), self.variables
        for node in value.find_all(exp.Column):
            variable, member = variables.meant_by(node)
            if variable and not (variable.is_record or member):
                node.meta[TEXTS] = variables.known.get(variable, NOT_KNOWN)
            elif variable and member and len(steps := variables.steps(variable)) == 1:
                names, held = variables.fields.get(steps[0], ()), self.row_texts.get(steps[0], ())
                listed = dict(zip(names, held, strict=False))
                node.meta[TEXTS] = listed.get(member.lower(), NOT_KNOWN)

        def named(part: exp.Expr) -> str:
            if is_of_rows:
                return HOLE
            variable = self.new_variable("value", code)
            variables.of_session[name := f"quoted_value_{len(self.steps)}"] = variable
            assign(self.steps[variable.step], one_row([part.copy()]), code, self.script)
            return name

        several = [node for node in value.find_all(exp.Column) if node.meta_get(TEXTS, ())[1:]]
        if len({node.sql().lower() for node in several}) != 1:
            return texts_of(value, named)
        found: list[str] = []
        for choice in several[0].meta[TEXTS]:  # one variable has the same text in all its places
            for node in several:
                node.meta[TEXTS] = (choice,)
            found += texts_of(value, named)
        return any_of(found)

    def output_texts(self, query: exp.Expr, code: Cursor) -> list[Texts]:
        """For each output of a query, if they can be told apart."""
        if isinstance(query, exp.SetOperation):
            sides = (self.output_texts(side.unnest(), code) for side in (query.left, query.right))
            return [any_of(left + right) for left, right in zip(*sides, strict=False)]
        if not isinstance(query, exp.Select):
            return self.output_texts(query.this, code) if isinstance(query, exp.Subquery) else []
        source = query.args.get("from_")
        if not query.is_star:
            return [self.texts(o.unalias(), code, is_of_rows=bool(source)) for o in query.selects]
        step = source.this.name if source and len(query.selects) == 1 else ""
        holder = self._holders.get(step)
        return (
            [self.variables.known.get(holder, NOT_KNOWN)]
            if holder
            else self.row_texts.get(step, [])
        )

    def set_value(
        self, variable: Variable, value: exp.Expr, code: Cursor, verb: str = "SET"
    ) -> None:
        if (source := self.variables.whole(value)) and source.is_record:
            variable.is_list |= source.is_list
            self.set_rows(variable, self.variables.rows_of(source), code, verb, as_record=True)
        elif variable.is_record and not variable.is_typed and isinstance(value, exp.Null):
            return
        elif variable.is_record and isinstance(value, (exp.Tuple, exp.Anonymous)):
            self.set_rows(variable, self._fields_of(value), code, verb)
        else:
            self.set_rows(variable, one_row([value]), code, verb)

    def _fields_of(self, value: exp.Expr) -> exp.Query:
        """A function gives a row, and a type's name makes one."""
        name = value.name.lower() if isinstance(value, exp.Anonymous) else ""
        if name in self.routines:
            return trees.select_from(exp.Table(this=value))
        return one_row(value.expressions or [exp.null()])

    def set_rows(
        self, variable: Variable, query: exp.Query, code: Cursor, verb: str, as_record: bool = False
    ) -> None:
        self.assigned.append(variable)
        variable.constant = None
        known, outputs, texts = self.variables.known, query.selects, self.output_texts(query, code)
        for text in (text for found in texts for text in found if " " in text):
            self.text_places.setdefault(text, code)
        if not (variable.is_record or as_record) and len(outputs) == 1:
            known[variable] = texts[0] if texts else NOT_KNOWN
            assign(self.steps[variable.step], query, code, self.script, verb)
            return
        step = variable.step
        if not variable.is_typed:
            names = [output.alias_or_name.lower() for output in outputs]
            if query.is_star and (copied := query.find(exp.Table)):
                names = list(self.variables.fields.get(copied.name, names))
            is_listed = "*" not in names
            shape = (*names, *(() if is_listed else (t.name for t in query.find_all(exp.Table))))
            is_first = variable.is_record and not variable.shapes
            if shape not in variable.shapes:
                step = step if is_first else self.new_step(variable.name, code).name.relation
                variable.shapes[shape] = step
                self.variables.fields |= {step: names} if is_listed else {}
            step = variable.shapes[shape]
        earlier = zip(self.row_texts.get(step, texts), texts, strict=False)
        self.row_texts[step] = [any_of(one + other) for one, other in earlier]
        variable.is_record, known[variable] = True, (step,)
        assign(self.steps[step], query, code, self.script, verb)

    def first_row(self, query: exp.Query) -> exp.Query:
        """What SELECT INTO takes of a query."""
        return in_order(query)

    def with_constants(self, value: exp.Expr) -> exp.Expr:
        """A copy, with their literals in the place of parameters."""

        def replaced(node: exp.Expr) -> exp.Expr:
            variable = self.variables.whole(node)
            return variable.constant.copy() if variable and variable.constant else node

        return value.transform(replaced)

    def forget(self, variable: Variable) -> None:
        variable.constant = None
        if not variable.is_record:
            self.variables.known.pop(variable, None)


def in_order(query: exp.Query) -> exp.Query:
    """Rows are taken one by one, so their order decides what a variable holds."""
    if query.args.get("order") and not query.args.get("limit"):
        query.set("limit", exp.Limit(expression=exp.Var(this="ALL")))
    return query


def one_row(values: Iterable[exp.Expr]) -> exp.Select:
    return exp.Select(expressions=list(values))
