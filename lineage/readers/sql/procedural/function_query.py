"""A PL/pgSQL function of variables, branches and SELECT INTO as one query, as in Froid.

Each assignment names a new value, IF is a CASE over the values that its branches leave, and the
result is a CASE over the RETURN statements. `RETURN itself(...)` is a recursive query.
"""

from dataclasses import dataclass, field
from functools import reduce
from itertools import zip_longest

from sqlglot import exp

from lineage.model import DataType, Function, LineageError, Project
from lineage.model.datatype import BOOLEAN, TEXT
from lineage.readers.definitions import SourceFile
from lineage.readers.sql.cursor import Cursor
from lineage.readers.sql.procedural import blocks
from lineage.readers.sql.procedural.first_row import first_row_values
from lineage.readers.sql.procedural.function_scope import FunctionScope, Local, LocalValues
from lineage.readers.sql.procedural.named_values import NamedValues
from lineage.readers.sql.procedural.stored_code import (
    AFTER_RETURNS,
    BEFORE_VALUE,
    NOTICE_LEVELS,
    quoted_blocks,
    read_parameters,
    variable_name,
)
from lineage.readers.sql.split_script import script_tokens
from lineage.sql import trees
from lineage.sql.annotations import RAISE, function_of, type_of
from lineage.sql.calls import given_arguments
from lineage.sql.explicit import NotOneQuery
from lineage.sql.types.coercion import settled
from lineage.sql.types.infer_type import STRINGS
from lineage.transpile.prepare import assignment, underlying

_LONGEST_TEXT = 10_000
_DEEPEST = 1000
"""Calls of itself. PostgreSQL's stack ends near there."""


@dataclass
class _Exit:
    tests: list[exp.Expr]
    """The branches that it is in. Earlier exits come first, so it need not test for those."""
    value: exp.Expr
    arguments: list[exp.Expr] = field(default_factory=list)
    """The arguments, if the function returns a call of itself."""


def function_query(function: Function, project: Project) -> exp.Query:
    """Raises NotOneQuery."""
    try:
        return _Lowering(function, project).query()
    except LineageError as error:
        raise NotOneQuery(f"a fault ({error.diagnostics[0].message})") from None


class _Lowering(FunctionScope):
    def __init__(self, function: Function, project: Project) -> None:
        super().__init__(function, project)
        self.named = NamedValues()
        self.tests: list[exp.Expr] = []
        self.reached: exp.Expr | None = None
        self.is_live = True
        self.exits: list[_Exit] = []
        self.inputs: list[Local] = []
        self.output: Local | None = None
        self.returns = TEXT

    def query(self) -> exp.Query:
        function = self.function
        file = SourceFile(function.location.file, function.definition)
        head = Cursor(
            script_tokens(file, function.location.line, function.dialect), file, "postgres"
        )
        head.until(("(",))
        self._signature(head)
        if function.strict and self.inputs:
            nulls = (trees.is_null(self.values[one].copy()) for one in self.inputs)
            self._exit_if(trees.any_of(nulls), _cast(exp.null(), self.returns))
        self._follow(quoted_blocks(head, "AS") or [])
        if self.is_live and self.output:
            self._exit(self.values[self.output].copy())
        elif self.is_live:
            self._exit(self._failure("control reached end of function without RETURN"))
        result = self._chosen([one.value for one in self.exits])
        if any(one.arguments for one in self.exits):
            return self._repeated(result)
        return self.named.query({"result": result})

    def _signature(self, head: Cursor) -> None:
        listed = read_parameters(head)
        outputs = [one for one in listed if "OUT" in one.mode]
        head.until(("RETURNS",))
        if self.function.returns_set or outputs[1:]:
            raise NotOneQuery("several rows or columns as its result")
        for at, one in enumerate(listed, 1):
            kind = None if one.type.peek().startswith("ANY") else self._held(one.type)
            variable = Local(one.name or f"argument_{at}", kind)
            self.scopes[0][1].update({one.name: variable, f"${at}": variable})
            self.output = variable if one in outputs else self.output
            if one.mode == "OUT":
                self._store(variable, exp.null())
            else:
                self.inputs.append(variable)
                given = exp.Parameter(this=trees.literal(len(self.inputs)))
                self.values[variable] = self.named.given(
                    variable.name,
                    _cast(given, kind) if "%" in one.type.restarted().words() else given,
                )
        head.take("RETURNS")
        self.returns = self._held(
            outputs[0].type.restarted() if outputs else head.until(AFTER_RETURNS)
        )

    # Statements

    def _follow(self, body: list[blocks.Block]) -> None:
        for block in body:
            code = block.code.restarted()
            match block:
                case _ if not self.is_live:
                    return
                case blocks.Begin() if not block.handlers:
                    self.scopes.append((block.label, {}))
                    self._follow(block.body)
                    self.scopes.pop()
                case blocks.Declaration():
                    self._declare(code)
                case blocks.Branches():
                    self._branches(block)
                case blocks.Plain():
                    self._statement(code)
                case blocks.Faulty():
                    raise block.error
                case _:
                    what = "a loop" if isinstance(block, blocks.Loop) else "an EXCEPTION clause"
                    raise NotOneQuery(f"{what} at {code.start}")

    def _declare(self, code: Cursor) -> None:
        name, names = variable_name(code), self.scopes[-1][1]
        if code.take("ALIAS FOR") and (other := self._find(_target(code))):
            names[name] = other
            return
        code.take("CONSTANT")
        kind = code.until((*BEFORE_VALUE, "NOT"))
        if not kind.words().isdisjoint(("COLLATE", "CURSOR", "REFCURSOR")):
            raise NotOneQuery(f"the declaration of {name} at {code.start}")
        variable = Local(name, None, bool(code.take("NOT NULL")))
        is_row = "ROWTYPE" in kind.words()
        if not is_row:
            variable.type = self._type(kind.restarted())
        whole = variable.type and underlying(variable.type, self.project.types)
        if is_row or (whole and (whole.name == "record" or whole.name in self.project.tables)):
            columns = dict(whole.fields if whole else ()) or self._columns(kind.parts())
            variable.type = None if columns else whole
            variable.fields = {n: Local(n, datatype) for n, datatype in columns.items()}
        if code.take(*BEFORE_VALUE):
            self._store(variable, self._value(code))
        else:
            for one in [variable] if variable.fields is None else variable.fields.values():
                self._store(one, exp.null())
        names[name] = variable

    def _statement(self, code: Cursor) -> None:
        target = self._find(_target(rest := code.restarted())) if code.peek() != "(" else None
        if target and rest.take(":=", "="):
            self._store(target, self._value(rest))
        elif code.take("RETURN"):
            self._return(self.values[self.output].copy() if self.output else self._value(code))
        elif code.take("RAISE"):
            if not code.take(*NOTICE_LEVELS):
                code.take("EXCEPTION")
                self._exit(self._failure(self._result(self._message(code))))
        elif code.take("ASSERT"):
            holds = self._value(code.until((",",)))
            message = self._value(code) if code.take(",") else "assertion failed"
            self._exit_if(_fails(holds), self._failure(message))
        elif code.take("PERFORM"):
            rows = self._resolved(code.selected())
            if any(map(function_of, rows.dfs())):
                raise NotOneQuery(f"PERFORM of a function at {code.start}")
            self._store(self.found, exp.Exists(this=rows))
        elif code.peek() in ("SELECT", "WITH") and "INTO" in code.words():
            self._select_into(code)
        elif target and rest.peek() == "[":
            raise NotOneQuery(f"an assignment to an element of {target.name} at {code.start}")
        elif not code.take("NULL"):
            raise NotOneQuery(f"{code.peek() or 'a statement'} at {code.start}")

    def _store(self, variable: Local, value: exp.Expr) -> None:
        if not variable.type or variable.fields is not None:
            raise NotOneQuery(f"{variable.name}, which is not one value of a known type")
        is_text = variable.type.name in ("text", "varchar") and not variable.type.sizes
        if is_text and (text := _constant_text(value)) is not None:
            stored = trees.literal(text)  # other engines need to see a pattern or a format
        elif isinstance(value, exp.Null):
            stored = _cast(value, variable.type)
        else:
            stored = self.named.add(variable.name, _cast(value, variable.type), self.reached)
        self.values[variable] = stored
        if variable.not_null:
            message = f'null value cannot be assigned to variable "{variable.name}"'
            self._exit_if(trees.is_null(stored.copy()), self._failure(message))

    def _select_into(self, code: Cursor) -> None:
        before = code.until(("INTO",))
        code.expect("INTO")
        is_strict, targets = code.take("STRICT"), [self._find(_target(code))]
        while code.take(","):
            targets.append(self._find(_target(code)))
        before.tokens += code.rest().tokens
        rows = self._resolved(before.query())
        if (record := targets[0]) and record.fields is not None:
            if record.type:  # `record` takes the shape of its row
                shape = {one.alias: settled(type_of(one)) for one in rows.selects}
                if [*shape.items()] != [(n, one.type) for n, one in record.fields.items()]:
                    if record.fields and self.tests:
                        raise NotOneQuery(
                            f"a record whose fields depend on a branch at {code.start}"
                        )
                    record.fields = {n: Local(n, datatype) for n, datatype in shape.items()}
            targets = [*record.fields.values()]
        if is_strict:
            count = trees.select({"n": trees.count_rows()}, trees.aliased(rows.copy(), "matched"))
            size = self.named.add("matched", count.subquery(), self.reached)
            self._exit_if(size.eq(0), self._failure("query returned no rows"))
            self._exit_if(size > 1, self._failure("query returned more than one row"))
        values = first_row_values(rows, self.project, code.start)[: len(targets)]
        for target, value in zip_longest(targets, values):
            if not target:
                raise NotOneQuery(f"INTO an unknown variable at {code.start}")
            self._store(target, value or exp.null())
        self._store(self.found, exp.Exists(this=rows))

    def _message(self, code: Cursor) -> exp.Expr:
        """The message of RAISE, with those of its values that every engine can write as text."""
        if not code.at_string():
            return trees.literal(" ".join(code.rest().text.split()) or "RAISE")
        first, *texts = (
            text.replace("\0", "%") for text in code.string().replace("%%", "\0").split("%")
        )
        parts, items = [trees.literal(first)], code.until(("USING",)).items()[1:]
        for item, text in zip(items, texts, strict=False):
            value, shown = self._value(item), trees.literal(item.text)
            if (kind := type_of(value)) and (
                kind.is_text or kind.is_integer or kind.name == "date"
            ):
                shown = exp.Coalesce(this=_cast(value, TEXT), expressions=[trees.literal("<NULL>")])
            parts += (shown, trees.literal(text))
        return reduce(lambda left, right: exp.DPipe(this=left, expression=right), parts)

    def _branches(self, block: blocks.Branches) -> None:
        compared = self._value(block.subject) if block.subject else None
        subject = compared and self.named.add("subject", compared, self.reached)
        start, outside, entered, exits = self.values, self.tests, self.reached, len(self.exits)
        passed: list[exp.Expr] = []
        ends: list[tuple[exp.Expr | None, LocalValues, exp.Expr | None]] = []
        untaken, has_else = entered, block.branches[-1][0] is None
        for code, body in (*block.branches, *[(None, None)] * (not has_else)):
            self.values, self.reached, self.is_live, test = dict(start), untaken, True, None
            if code is not None:
                test = self.named.add("test", self._test(code, subject), untaken)
                self.reached, untaken = self._both(untaken, test), self._both(untaken, _fails(test))
            self.tests = [*outside, *passed, *filter(None, [test])]
            if body is None and block.code.peek() == "CASE":
                self._exit(self._failure("case not found"))
            self._follow(body or [])
            if self.is_live:
                ends.append((test, self.values, self.reached))
                passed += [_fails(test)] if test else []
        self.tests, self.reached, self.is_live = outside, entered, bool(ends)
        if ends and len(self.exits) > exits:
            either = trees.any_of(reached.copy() for *_, reached in ends if reached)
            self.reached = self.named.add("reached", either)
        self.values = {}
        for variable in dict.fromkeys(variable for _, values, _ in ends for variable in values):
            *firsts, last = [values.get(variable, exp.null()) for _, values, _ in ends]
            if any(value is not last for value in firsts):
                pairs = (
                    (t.copy(), v.copy()) for (t, *_), v in zip(ends, firsts, strict=False) if t
                )
                merged = trees.case(*pairs, otherwise=last.copy())
                last = self.named.add(variable.name, merged, self.reached)
            self.values[variable] = last

    def _test(self, code: Cursor, subject: exp.Expr | None) -> exp.Expr:
        if subject:
            return trees.is_in(subject.copy(), map(self._value, code.items()))
        return _cast(self._value(code), BOOLEAN)

    def _both(self, reached: exp.Expr | None, test: exp.Expr) -> exp.Expr:
        """An engine may try both sides of AND."""
        value = trees.when(reached.copy(), test.copy()) if reached else test.copy()
        return self.named.add("reached", value)

    # Results

    def _return(self, value: exp.Expr) -> None:
        call = value.expression if isinstance(value, exp.Dot) else value
        own = function_of(call) is self.function and given_arguments(call, self.function)
        if own and all(len(given) == 1 for given in own):
            pairs = zip(self.inputs, own, strict=True)
            arguments = [self._result(_cast(given[0], one.type)) for one, given in pairs]
            self._exit(_cast(exp.null(), self.returns), arguments)
        else:
            self._exit(self._result(_cast(value, self.returns)))

    def _result(self, value: exp.Expr) -> exp.Expr:
        return self.named.add("returned", value, self.reached)

    def _exit(self, value: exp.Expr, arguments: list[exp.Expr] | None = None) -> None:
        self.exits.append(_Exit(self.tests, value, arguments or []))
        self.is_live = False

    def _failure(self, message: exp.Expr | str, datatype: DataType | None = None) -> exp.Expr:
        text = trees.literal(message) if isinstance(message, str) else _cast(message, TEXT)
        return trees.cast(trees.call(RAISE, text), datatype or self.returns)

    def _exit_if(self, condition: exp.Expr, value: exp.Expr) -> None:
        test = self.named.add("test", condition, self.reached)
        self.exits.append(_Exit([*self.tests, test], value))
        self.reached = self._both(self.reached, _fails(test))

    def _chosen(self, values: list[exp.Expr]) -> exp.Expr:
        """Of one value for each exit, that of the exit which is taken."""

        def is_taken(one: _Exit) -> exp.Expr:
            tests = [test.copy() for test in reversed(one.tests)]
            return reduce(lambda inner, outer: trees.when(outer, inner), tests)

        pairs = zip(map(is_taken, self.exits[:-1]), values, strict=False)
        return trees.case(*pairs, otherwise=values[-1])

    def _repeated(self, result: exp.Expr) -> exp.Query:
        """One row for each call. The last has no arguments for another, and holds the result."""
        depth = self.named.given("depth", trees.column("depth", "lineage_calls"))
        too_deep = self._failure("stack depth limit exceeded", BOOLEAN)
        again = trees.when(depth < _DEEPEST, exp.true(), too_deep)
        first = {
            "depth": trees.literal(0),
            "again": exp.true(),
            "result": _cast(exp.null(), self.returns),
        }
        agains = [again.copy() if one.arguments else exp.false() for one in self.exits]
        later = {"depth": depth + 1, "again": self._chosen(agains), "result": result}
        for at, variable in enumerate(self.inputs):
            name = f"argument_{at + 1}"
            first[name] = _cast(exp.Parameter(this=trees.literal(at + 1)), variable.type)
            given = [
                one.arguments[at].copy() if one.arguments else exp.null() for one in self.exits
            ]
            later[name] = _cast(self._chosen(given), variable.type)
        step = self.named.query(later, trees.select({}, "lineage_calls", trees.column("again")))
        for node in list(step.find_all(exp.Parameter)):
            node.replace(trees.column(f"argument_{node.name}"))
        last = trees.select(
            trees.columns(["result"]), "lineage_calls", exp.Not(this=trees.column("again"))
        )
        query = trees.with_steps(
            last, {"lineage_calls": trees.union_all([trees.select(first), step])}
        )
        query.args["with_"].set("recursive", True)
        return query


def _target(code: Cursor) -> list[str]:
    if code.peek() == "$":
        code.at += 2
        return [f"${code.peek(-1)}"]
    parts = [variable_name(code)]
    while code.take("."):
        parts.append(code.identifier())
    return parts


def _constant_text(value: exp.Expr) -> str | None:
    parts = [node for node in value.dfs() if not isinstance(node, (exp.DPipe, exp.Paren))]
    is_constant = all(node.is_string or isinstance(node, STRINGS) for node in parts)
    text = "".join(node.name for node in parts)
    return text if is_constant and len(text) < _LONGEST_TEXT else None


def _cast(value: exp.Expr, to: DataType | None) -> exp.Expr:
    is_done = to and type_of(value) == to and not isinstance(value, (exp.Literal, exp.Null))
    return assignment(value, to) if to and not is_done else value


def _fails(test: exp.Expr) -> exp.Expr:
    return exp.Not(this=exp.Coalesce(this=test.copy(), expressions=[exp.false()]))
