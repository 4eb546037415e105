"""Statements that set variables: assignments, SELECT INTO, RETURNING INTO and FETCH."""

from collections.abc import Sequence
from typing import NamedTuple

from sqlglot import exp

from lineage.model import Column
from lineage.model.versions import STEP_MARK
from lineage.readers.sql.cursor import Cursor, phrases
from lineage.readers.sql.procedural.code_state import FETCHED, ROW_COUNT, Session
from lineage.readers.sql.procedural.stored_code import variable_name
from lineage.readers.sql.step_tables import assign, guard, has_row, is_one_value
from lineage.readers.sql.variables import Variable
from lineage.sql import trees
from lineage.sql.parse.tokens import on_this_level, word_at, written

INTO = ("INTO", "BULK COLLECT INTO")
WRITES = phrases("DELETE INSERT MERGE REPLACE UPDATE")
_GIVE_ROWS = phrases("CALL EXECUTE SELECT WITH")


class Assignee(NamedTuple):
    variable: Variable
    field: str = ""
    indexes: Sequence[Cursor] = ()


def is_assignment(code: Cursor, session: Session) -> bool:
    """Whether it starts `name[1].field :=`."""
    if not (session.language.declares_before_begin and code):
        return False
    rest = code.restarted()
    rest.at = 1 + (rest.peek() == ":")
    while rest.take(".") or rest.peek() in ("[", "("):
        rest.skip()
    return rest.peek() == ":=" or (rest.peek() == "=" and session.language.execute_takes_text)


def read_assignee(code: Cursor, session: Session) -> Assignee:
    mark = code.take(":", "@")
    parts, indexes = [variable_name(code)], []
    while code.peek() in (".", "[") or (code.peek() == "(" and session.language.bare_calls):
        if code.take("."):
            parts.append(code.identifier())
        else:
            first = code.at
            code.skip()
            indexes.append(code.part(first + 1, code.at - 1))
    found = session.variables.find(parts)
    if not found:  # of the client, or of a package that the model lacks
        name = (mark + ".".join(parts)).lower()
        found = session.new_variable(name, code), len(parts)
        session.variables.of_session[name] = found[0]
    return Assignee(found[0], "".join(parts[found[1] :][:1]), indexes)


def read_assignees(code: Cursor, session: Session) -> list[Assignee]:
    code.take("STRICT")
    found = [read_assignee(code, session)]
    while code.take(","):
        found.append(read_assignee(code, session))
    return found


def read_assignment(code: Cursor, session: Session) -> None:
    """`a := value`, `a += value`, `(a, b) = (one, two)` or `(a, b) = (query)`."""
    if code.peek() == "(":
        targets = read_assignees(code.group(), session)
        code.expect("=", ":=")
        code.take("STRUCT")
        values = code.group()
        values.take("SELECT AS STRUCT", "SELECT")
        store(targets, select_of(values, session), code, session, "SET")
        return
    target = read_assignee(code, session)
    code.expect(":=", "=", "TO")
    value = code.rest()
    if target.field or target.indexes:
        store([target], select_of(value, session), code, session, "SET")
    else:
        set_from_code(target.variable, value, session)


def select_of(code: Cursor, session: Session) -> exp.Query:
    """An expression. PL/pgSQL's may go on with FROM."""
    if not code:
        raise code.unexpected("an expression")
    rest = code.rest()
    place, is_bracketed = rest.tokens[0], session.language.select_assigns  # `a = 1` is no alias
    opening, shutting = written("()", place) if is_bracketed else (None, None)
    rest.tokens = list(filter(None, (*written("SELECT", place), opening, *rest.tokens, shutting)))
    query = rest.query()
    if is_bracketed and isinstance(value := query.selects[0], exp.Paren):
        value.replace(value.this)
    return session.with_calls_made(query, code)


def value_of(code: Cursor, session: Session) -> exp.Expr:
    query = select_of(code, session)
    return query.selects[0].unalias().pop() if is_one_value(query) else exp.Subquery(this=query)


def set_from_code(variable: Variable, code: Cursor, session: Session) -> None:
    if code.take("CURSOR"):
        code.until(("FOR",))
        code.expect("FOR")
        variable.cursor = code.part(0, 0), code.rest(), session.variables.scopes
    elif code.peek() == "(" and code.peek(1) in (_GIVE_ROWS if variable.is_list else ("CALL",)):
        session.set_rows(variable, session.rows_from(code.group()), code, "SET", variable.is_list)
    else:
        session.set_value(variable, value_of(code, session), code)


def store(
    targets: Sequence[Assignee], query: exp.Query, code: Cursor, session: Session, verb: str
) -> None:
    """Give each target its output of the query; a record takes them all."""
    if len(targets) > 1:
        texts = session.output_texts(query, code)
        names = [target.field or target.variable.name for target in targets]
        names = [f"{name}_{at}" if name in names[:at] else name for at, name in enumerate(names)]
        rows = assign(session.new_step("a row", code, names), query, code, session.script, verb)
        for target, name in zip(targets, names, strict=True):
            own = trees.select(
                {name: trees.column(name, "row")}, trees.table(rows.name.relation, "row")
            )
            store([target], own, code, session, verb)
        session.variables.known |= {
            t.variable: x for t, x in zip(targets, texts, strict=False) if not t.variable.is_record
        }
        return
    variable, field, indexes = targets[0]
    if indexes or (field and not variable.is_record):  # the other elements stay
        tests = trees.all_of(trees.is_set(value_of(i.restarted(), session)) for i in indexes)
        with session.maybe(guard(tests, code, session.script)):
            store([Assignee(variable, field * variable.is_record)], query, code, session, verb)
    elif field:
        session.assigned.append(variable)
        variable.changed[field] = None
        for name in session.variables.steps(variable):
            step, session.row_texts[name] = session.steps[name], []
            is_listed = any(column.name == field for column in step.own_columns)
            if not (variable.is_typed or step.definition or is_listed):
                step.columns.append(Column(field, code.start))
                variable.shapes[None] = name
            assign(step, query.copy(), code, session.script, verb, [field])
    else:
        session.set_rows(variable, query, code, verb, as_record=_is_row(query, session))


def _is_row(query: exp.Query, session: Session) -> bool:
    """Whether its star stands for several columns, as far as can be told."""
    steps, fields = session.steps, session.variables.fields
    return query.is_star and any(
        len(fields.get(name) or steps[name].columns) > 1
        if name in steps
        else not STEP_MARK.search(name)
        for name in (table.name for table in query.find_all(exp.Table))
    )


def take_into(code: Cursor, session: Session) -> list[Assignee]:
    """Cut `INTO variables` out of a query, or out of a write's RETURNING."""
    tokens, is_write = code.tokens, False
    for at in on_this_level(tokens, 0):
        word = word_at(tokens, at)
        is_verb = word in WRITES and word_at(tokens, at + 1) != "("
        is_write = is_verb or (is_write and word[:6] != "RETURN")
        if word in INTO and (not is_write or word_at(tokens, at - 1) == "UPDATE"):
            rest = code.part(at + 1, len(tokens))
            is_variable = rest.peek() == "STRICT" or session.variables.starting(rest)
            is_file = rest.peek() in ("DUMPFILE", "OUTFILE")
            is_other = is_file or code.traits.select_into_creates_table
            if session.language.select_assigns or (is_other and not is_variable):
                break
            targets = read_assignees(rest, session)
            del tokens[at : at + 1 + rest.at]
            return targets
    return []


def select_into(
    targets: Sequence[Assignee], query: exp.Query, code: Cursor, session: Session
) -> None:
    may_keep = session.language.keeps_value_without_rows and query.args.get("from_")
    is_one_row = not query.args.get("group") and any(s.find(exp.AggFunc) for s in query.selects)
    before = session.here() if may_keep and not is_one_row else []
    store(targets, session.first_row(query), code, session, "SELECT INTO")
    note_rows(step := session.variables.steps(targets[0].variable)[-1], code, session)
    for target in [one for one in session.targets if one.catches_no_rows and not is_one_row][-1:]:
        with session.maybe(session.steps[step]):
            session.jump(target, target.exits)
    if before:
        session.join([*before, *session.here()])


def assigning_outputs(query: exp.Query, session: Session) -> list[Assignee]:
    """The variables that `SELECT @a = x` or `@a := x` sets. The query keeps only their values."""
    targets, values = [], []
    for output in query.selects:
        node = output.unalias() if isinstance(output.unalias(), exp.PropertyEQ) else output
        is_named = isinstance(node, exp.Alias) and session.language.select_assigns
        name = (
            node.alias if is_named else node.this.name if isinstance(node, exp.PropertyEQ) else ""
        )
        if name.startswith("@") and (variable := session.variables.get(name)):
            targets.append(Assignee(variable))
            values.append(node.this if is_named else node.expression)
    if targets:
        query.set("expressions", values)
    return targets


def note_rows(
    step: str, code: Cursor, session: Session, *, is_fetch: bool = False, handlers: bool = True
) -> None:
    """What FOUND, a row count and a handler for NOT FOUND make of a statement's rows."""
    names = (ROW_COUNT, FETCHED) if is_fetch else (ROW_COUNT,)
    for variable in filter(None, map(session.variables.get, names)):
        counted = trees.select({"rows": trees.count_rows()}, step)
        rows = trees.select({"rows": exp.Subquery(this=counted)}, where=has_row(step))
        assign(session.steps[variable.step], rows, code, session.script)
    frame = session.frames[-1]
    declared, frame.without_rows = frame.without_rows, []
    for handler in declared if handlers else ():
        with session.maybe(session.steps[step]):
            session.follow(handler.body)
    frame.without_rows = declared


def read_fetch(code: Cursor, session: Session) -> None:
    named = code.until(INTO)
    opened = next((one for one in session.variables.named_in(named) if one.is_list), None)
    if not code.take(*INTO):
        return
    targets = read_assignees(code, session)
    if not opened:
        raise named.unexpected("a cursor that is declared")
    store(targets, session.variables.rows_of(opened), code, session, "FETCH")
    note_rows(session.variables.steps(opened)[-1], code, session, is_fetch=True)


def read_diagnostics(code: Cursor, session: Session) -> None:
    """What follows GET. Only the number of rows comes from the data."""
    code.until(("DIAGNOSTICS",))
    if code.take("DIAGNOSTICS CONDITION", "DIAGNOSTICS") == "DIAGNOSTICS CONDITION":
        code.skip()
    for item in code.items():
        variable = read_assignee(item, session).variable
        is_count = "ROW_COUNT" in item.words() and session.variables.get(ROW_COUNT)
        session.set_value(
            variable, trees.column(ROW_COUNT) if is_count else exp.Placeholder(), code
        )
