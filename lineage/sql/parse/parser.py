"""Text to sqlglot trees whose names are folded and whose lines are those of the model file.

Tokens are repaired and parsed; `normalize` then folds the names and finishes the repairs.
"""

import re
from functools import cache, lru_cache, reduce
from typing import NamedTuple

from sqlglot import Dialect, exp
from sqlglot.errors import ParseError, TokenError
from sqlglot.tokenizer_core import Token, TokenType
from sqlglot.tokens import Tokenizer

from lineage.model import UNKNOWN_COLUMNS, DataType, LineageError, Location, fault
from lineage.sql.annotations import COUNTS_ROWS
from lineage.sql.dialects import Traits, traits_of
from lineage.sql.names import fold_name
from lineage.sql.parse.depth_limits import check_brackets, is_shallow, too_deep, with_stack_for
from lineage.sql.parse.dialect_tokens import join_names, join_strings, plain_text
from lineage.sql.parse.repair_clauses import COLUMN_LIST, USING_ALIAS
from lineage.sql.parse.repair_tokens import (
    KEEP_AS_WRITTEN,
    OPEN_SLICE,
    cut_long_names,
    repair,
    repair_rare_forms,
)
from lineage.sql.parse.sql_json import MARK, assemble
from lineage.sql.parse.tokens import places
from lineage.sql.trees import line_of, literal, select_from
from lineage.sql.types import from_sqlglot

_BAD_INPUT = (ArithmeticError, AssertionError, AttributeError, LookupError, TypeError, ValueError)
"""What sqlglot raises, beside ParseError, or causes by accepting a construct that lacks a part."""
# sqlglot tries some constructs in two ways, so each level of them doubles the nodes that it builds.
_MOST_ATTEMPTS, _ATTEMPTS_PER_TOKEN = 40_000, 20


_dialect = cache(Dialect.get_or_raise)


@cache
def _tokenizer(dialect: str) -> type[Tokenizer]:
    """The dialect's own makes one string of all that follows a word such as CALL or BEGIN."""
    traits = traits_of(dialect)
    own = Dialect.get_or_raise(traits.parsed_as if traits.hive_ddl else dialect).tokenizer_class
    words = {k: v for k, v in own.KEYWORDS.items() if not k.endswith((" INDEX", " TABLES"))}
    quotes = {"IDENTIFIERS": [*own.IDENTIFIERS, "`"]} if traits.hive_ddl else {}
    hints = {"TOKENS_PRECEDING_HINT": {TokenType.SELECT}}  # after INSERT and the like, a comment
    return type("Tokenizer", (own,), {"COMMANDS": set(), **hints, "KEYWORDS": words, **quotes})


def tokenize(text: str, at: Location, dialect: str = "postgres") -> list[Token]:
    """The tokens of a text that starts at `at`. Raises LineageError."""
    if (place := text.find("\0")) >= 0:
        at = Location(at.file, max(at.line, 1) + text.count("\n", 0, place))
        raise fault("this SQL has a NUL character", at, "remove it, or save the file as UTF-8")
    tokenizer, traits = _tokenizer(dialect)(_dialect(dialect)), traits_of(dialect)
    text = plain_text(text, traits)
    try:
        tokens = tokenizer.tokenize(text)
    except TokenError:
        rest = text[tokenizer.tokens[-1].end + 1 :] if tokenizer.tokens else text
        line = max(at.line, 1) + text.count("\n", 0, len(text) - len(rest.lstrip()))
        raise fault(
            "this SQL has a quote or a comment that is never closed",
            Location(at.file, line),
            "close it",
        ) from None
    if "$" in text:  # sqlglot counts lines twice where it tries `$1` as the start of a quote
        line, counted = 1, 0
        for token in tokens:
            line, counted = line + text.count("\n", counted, token.end), max(counted, token.end)
            token.line = line
    join_names(tokens, traits)
    if "||" in text and "IDENTIFIER" in text.upper():
        join_strings(tokens)
    if "sqlglot.meta" in text:  # such a comment would overwrite what we keep in a node's `meta`
        for token in tokens:
            token.comments = [one for one in token.comments if "sqlglot.meta" not in one]
    if at.line > 1:
        for token in tokens:
            token.line += at.line - 1
    return tokens


def parse_tokens(
    tokens: list[Token], text: str, at: Location, dialect: str = "postgres", *, fold: bool = False
) -> exp.Expr:
    """Parse one statement or expression, whose tokens come from `text`. Raises LineageError.

    Unquoted names are put in lower case; with `fold`, quoted ones too.
    """
    check_brackets(tokens, at)
    try:
        tree = normalize(_parse(tokens, text, at, dialect), at, dialect, fold)
        if traits_of(dialect).native:
            return tree
        from lineage.sql.parse.shorthands import make_plain

        return make_plain(tree, at, dialect, lambda inner: parse_query(inner, at, dialect))
    except ParseError as error:
        raise _syntax_error(error, at) from None
    except RecursionError:
        raise too_deep(at) from None
    except _BAD_INPUT:
        raise fault("this SQL does not parse", at, "correct its syntax") from None


def _parse(tokens: list[Token], text: str, at: Location, dialect: str) -> exp.Expr:
    traits = traits_of(dialect)
    reader = _dialect(traits.parsed_as or dialect)
    parser = reader.parser(max_nodes=_MOST_ATTEMPTS + _ATTEMPTS_PER_TOKEN * len(tokens))
    repair(tokens, traits)
    try:
        trees = with_stack_for(tokens, lambda: parser.parse(tokens, text))
    except ParseError as error:
        if str(error).startswith("Maximum number of AST nodes"):
            raise too_deep(at, ", and give each JOIN its ON") from None
        repair_rare_forms(tokens, traits)
        trees = with_stack_for(tokens, lambda: parser.parse(tokens, text))
    found = [tree for tree in trees if tree and not isinstance(tree, exp.Semicolon)]
    if len(found) != 1:
        raise fault("expected one piece of SQL here", at, "write one, without semicolons")
    if "{" in text:
        _check_braces(found[0], tokens, at)
    return found[0]


def _check_braces(tree: exp.Expr, tokens: list[Token], at: Location) -> None:
    """sqlglot takes an unfilled `{name}` or `{{ name }}` for a struct that holds that column."""
    starts = {tokens[brace + 1].start for brace in places(tokens[:-1], TokenType.L_BRACE)}
    for struct in tree.find_all(exp.Struct, exp.Placeholder) if starts else ():
        if isinstance(struct, exp.Placeholder) and not isinstance(struct.parent, exp.Placeholder):
            continue  # in Spark, `{name}` is a notebook's widget
        first = next(iter(struct.expressions), struct)
        has_key = isinstance(first, (exp.PropertyEQ, exp.Struct)) or first.is_star
        for name in () if has_key else first.find_all(exp.Identifier):
            if name.meta_get("start") in starts:
                place = Location(at.file, line_of(name) or at.line)
                raise fault("this is a template, not SQL", place, "give its variables with --var")


def parse_expression(
    text: str, at: Location, dialect: str = "postgres", *, fold: bool = False
) -> exp.Expr:
    """Parse what could stand in a select list, without an alias.

    >>> parse_expression("#(hll_add_agg(Bene))", Location("model.yaml", 3)).sql()
    'HLL_CARDINALITY(HLL_ADD_AGG(bene))'
    """
    # A bare expression such as `comment` or `end_date` could be taken for a statement.
    select = parse_query(f"SELECT {text}", at, dialect, fold=fold)
    clauses = [key for key, value in select.args.items() if value and key != "expressions"]
    if clauses or len(select.selects) != 1 or isinstance(select.selects[0], exp.Alias):
        raise fault(
            f"this is not one SQL expression: {' '.join(text.split())[:80]}",
            at,
            "check its operators and commas, and put a subquery in parentheses",
        )
    return select.selects[0].pop()


def parse_query(
    text: str, at: Location, dialect: str = "postgres", *, fold: bool = False
) -> exp.Query:
    return as_query(parse_tokens(tokenize(text, at, dialect), text, at, dialect, fold=fold), at)


def as_query(tree: exp.Expr, at: Location) -> exp.Query:
    """A statement as a query, without parentheses around the whole. Raises LineageError."""
    while isinstance(tree, (exp.Subquery, exp.Paren)) and sum(map(bool, tree.args.values())) == 1:
        tree = tree.this.pop()
    if isinstance(tree, exp.Query):
        return tree
    if not isinstance(tree, exp.Values):
        raise fault("this SQL is not a query", at, "write a SELECT")
    tree.set("alias", tree.args.get("alias") or exp.TableAlias(this=exp.to_identifier("given")))
    return select_from(tree)


class ColumnType(NamedTuple):
    type: DataType
    default: exp.Expr | None
    not_null: bool


def parse_column_type(text: str, at: Location, dialect: str = "postgres") -> ColumnType:
    """Parse a type with what may follow it, such as `VARCHAR(12) DEFAULT 'PASS'`."""
    statement = f"CREATE TABLE t (c {text})"
    try:
        tokens = cut_long_names(tokenize(statement, at, dialect), dialect)
        tree = parse_tokens(tokens, statement, at, dialect)
        definitions = tree.this.expressions if isinstance(tree, exp.Create) else []
    except LineageError:
        definitions = []
    if len(definitions) != 1 or not definitions[0].args.get("kind"):
        raise fault(f'"{text}" is not a type', at, "write one such as INT, VARCHAR(12) or DATE")
    column = definitions[0]
    default = column.find(exp.DefaultColumnConstraint)
    not_null = column.find(exp.NotNullColumnConstraint)
    return ColumnType(
        from_sqlglot(column.args["kind"]),
        default and default.this.pop(),
        bool(not_null and not not_null.args.get("allow_null")),
    )


@lru_cache(maxsize=1024)
def parse_type(text: str, dialect: str) -> DataType:
    """A type that a database has accepted. An extension's may have any modifiers."""
    try:
        return parse_column_type(text, Location(""), dialect).type
    except LineageError:
        return DataType(" ".join(text.partition("(")[0].lower().split()).removeprefix("public."))


def _syntax_error(error: ParseError, at: Location) -> LineageError:
    detail = error.errors[0] if error.errors else {}
    near = f' near "{detail["highlight"]}"' if detail.get("highlight") else ""
    expected = re.fullmatch(
        r"Expect(?:ing|ed) ([^<]+?)( but got .*)?", detail.get("description", "")
    )
    return fault(
        f"this SQL does not parse{near}",
        Location(at.file, detail.get("line") or at.line),
        f"expected {expected[1]}" if expected else "correct the syntax there",
    )


_LOOSE = (exp.Binary, exp.Not, exp.Predicate, exp.Neg)
_ENCLOSING = (exp.Func, exp.Paren, exp.Window, exp.Ordered)


@cache
def _parsed_template(template: str) -> exp.Expr:
    tree = parse_expression(template, Location(""))
    for node in tree.walk():
        node.meta.pop("line", None)
    return tree


def sql(template: str, **holes: exp.Expr | str | int) -> exp.Expr:
    """An expression, with a copy of each hole's value in the place of the column of its name.

    >>> sql("length(x) > n", x=exp.column("code"), n=3).sql()
    'LENGTH(code) > 3'
    """
    holder = exp.Paren(this=_parsed_template(template).copy())
    for node in list(holder.find_all(exp.Column)):
        if node.name in holes and not node.table:
            given = holes[node.name]
            value = given.copy() if isinstance(given, exp.Expr) else literal(given)
            is_operand = isinstance(node.parent, _LOOSE) or not isinstance(node.parent, _ENCLOSING)
            is_loose = is_operand and isinstance(value, _LOOSE)
            node.replace(exp.Paren(this=value) if is_loose else value)
    filled: exp.Expr = holder.this.pop()
    return filled


_AROUND_CALLS = frozenset({exp.Filter, exp.IgnoreNulls, exp.RespectNulls, exp.WithinGroup})
_ARITHMETIC = (exp.Add, exp.Div, exp.DPipe, exp.Mod, exp.Mul, exp.Neg, exp.Sub)
_VARIABLES = frozenset({exp.Parameter, exp.Placeholder})
_NAMING_COLUMNS = (exp.Alias, exp.Aliases, exp.Column, exp.ColumnDef, exp.Dot, exp.TableAlias)
_SESSION_NAMES = {"user": exp.CurrentUser, "current_role": exp.CurrentUser}
_FORMS = ("nfc", "nfd", "nfkc", "nfkd")
_KEYWORDS_OF: dict[str, type[exp.Expr]] = {
    **dict.fromkeys(_SESSION_NAMES, exp.Expr),
    **dict.fromkeys(_FORMS, exp.Normalize),
    **dict.fromkeys(("document", "normalized", *(f"{f} normalized" for f in _FORMS)), exp.Is),
}
"""Words that sqlglot reads as columns, and the node in which each is a keyword."""


def normalize(tree: exp.Expr, at: Location, dialect: str, fold: bool) -> exp.Expr:
    """Raises LineageError."""
    nodes = list(tree.dfs())
    if not is_shallow(nodes):
        raise too_deep(at)
    marked, traits = [], traits_of(dialect)
    for node in nodes:
        kind = type(node)
        if kind is exp.Identifier:
            name = node.args["this"]
            if traits.hash_marks_temporary:  # sqlglot keeps `#` apart
                marks = "#" * bool(node.args.pop("temporary", 0))
                node.set("this", name := (marks or "##" * bool(node.args.pop("global_", 0))) + name)
            if name != (lower := name.lower()) and not _keeps_case(node, traits):
                is_quoted = bool(node.args.get("quoted"))
                node.set("this", fold_name(name, is_quoted and not fold, dialect))
            if lower in _KEYWORDS_OF and traits.native:
                _keyword_as_column(node.parent)
            if name.startswith(USING_ALIAS) and node.parent:
                node.parent.meta["using_alias"] = name.removeprefix(USING_ALIAS)
                node.pop()
            elif name == UNKNOWN_COLUMNS and isinstance(node.parent, _NAMING_COLUMNS):
                raise star_as_name(Location(at.file, line_of(node) or at.line))
        elif kind is exp.Star:
            _star(node, at, traits)
        elif kind in _AROUND_CALLS and isinstance(node.parent, (exp.Column, exp.Dot)):
            _qualify_call(node, node.parent)
        elif kind is exp.Collate:
            _collation(node)
        elif kind in _VARIABLES and isinstance(node.parent, exp.Table):
            _variable_in_name(node)
        elif kind is exp.Anonymous and node.name.endswith(MARK):
            marked.append(node)
        if node.comments:
            _apply_marks(node, node.comments)
    for call in reversed(marked):
        assemble(call)
    return tree


def _keeps_case(name: exp.Expr, traits: Traits) -> bool:
    if name.arg_key == "alias" and isinstance(name.parent, (exp.Alias, exp.PivotAlias)):
        pivot = name.find_ancestor(exp.Pivot, exp.Query)
        return traits.unpivot_labels_keep_case and isinstance(pivot, exp.Pivot) and pivot.unpivot
    table = name.parent
    is_table = isinstance(table, exp.Table) and isinstance(table.this, exp.Identifier)
    return is_table and traits.table_names_keep_case


def _star(node: exp.Expr, at: Location, traits: Traits) -> None:
    if isinstance(node.parent, _ARITHMETIC):
        place = Location(at.file, line_of(node) or at.line)
        raise fault('this SQL does not parse near "*"', place, "expected a value")
    if traits.native and isinstance(node.parent, exp.Anonymous):
        node.parent.meta[COUNTS_ROWS] = True


def star_as_name(at: Location) -> LineageError:
    message = 'a column cannot be called "*", which stands for the columns that are not known'
    return fault(message, at, "rename it, or remove the quotes to select every column")


def _qualify_call(wrapper: exp.Expr, qualified: exp.Column | exp.Dot) -> None:
    """In `s.f(x) FILTER (...)`, sqlglot gives the schema to the whole, and not to the call."""
    if isinstance(qualified, exp.Column):
        parts = [qualified.args.get(key) for key in ("catalog", "db", "table")]
        schema = reduce(lambda a, b: exp.Dot(this=a, expression=b), filter(None, parts))
    elif wrapper is qualified.expression:
        schema = qualified.this
    else:
        return
    qualified.replace(wrapper)
    while type(wrapper.this) in _AROUND_CALLS:
        wrapper = wrapper.this
    wrapper.set("this", exp.Dot(this=schema, expression=wrapper.this))


def _collation(node: exp.Expr) -> None:
    """sqlglot takes `COLLATE pg_catalog."default"` for a column."""
    if isinstance(name := node.expression, exp.Column):
        name.replace(exp.Var(this=name.sql("postgres")))


def _variable_in_name(node: exp.Expr) -> None:
    """In `:schema.orders` or `${schema}.orders`, the variable is part of the table's name."""
    name = f":{node.name}" if isinstance(node, exp.Placeholder) else f"${{{node.name}}}"
    node.replace(exp.to_identifier(name, quoted=True))


def _keyword_as_column(node: exp.Expr | None) -> None:
    if not isinstance(node, exp.Column) or node.table or node.this.args.get("quoted"):
        return
    if node.name in _SESSION_NAMES:
        node.replace(_SESSION_NAMES[node.name]())
    elif isinstance(node.parent, _KEYWORDS_OF[node.name]) and node.arg_key != "this":
        node.replace(exp.Var(this=node.name.upper()))


def _apply_marks(node: exp.Expr, comments: list[str]) -> None:
    """Act on the comments that token repairs left, and take them out."""
    if OPEN_SLICE in comments:
        node.pop()
    if COLUMN_LIST in comments and node.parent:
        node.parent.meta["columns"] = names = node.name.split("\0")
        node.replace(exp.Var(this=", ".join(exp.to_identifier(n, True).sql() for n in names)))
    node.comments = [comment for comment in comments if comment != KEEP_AS_WRITTEN] or None
