"""A script's variables. A query that uses one reads whatever went into its value."""

from dataclasses import dataclass, field

from sqlglot import exp
from sqlglot.tokenizer_core import TokenType

from lineage.readers.sql.cursor import Cursor, Name
from lineage.sql.names import table_references
from lineage.sql.parse.depth_limits import is_shallow
from lineage.sql.parse.tokens import Tokens, like, word_at, written
from lineage.sql.trees import identifier

_LARGEST = 20_000
"""In tokens or nodes. Each `SET n = n + n` doubles a value."""


def read_declaration(cursor: Cursor) -> list[tuple[str, Cursor]]:
    """What follows DECLARE."""
    cursor.take("OR REPLACE")
    cursor.take("VARIABLE")
    names = [item.identifier() for item in cursor.until(("DEFAULT", "=")).items()]
    value = cursor.rest() if cursor.take("DEFAULT", "=") else _null(cursor)
    return [(name, value) for name in names]


def read_assignment(cursor: Cursor) -> list[tuple[str, Cursor]]:
    """What follows SET: `a = value`, `(a, b) = (one, two)` or `(a, b) = (query)`."""
    names = cursor.names() if cursor.peek() == "(" else (cursor.name().relation,)
    cursor.expect("=", "TO")
    if len(names) == 1:
        return [(names[0], cursor.rest())]
    cursor.take("STRUCT")
    values = cursor.group()
    if not values.take("SELECT AS STRUCT", "SELECT"):
        return list(zip(names, values.items(), strict=False))
    outputs, clauses = values.until(("FROM",)).items(), values.rest().tokens
    opening, select, shutting = written("(SELECT)", cursor.tokens[0])
    for output in outputs:
        output.tokens = [opening, select, *output.tokens, *clauses, shutting]
    return list(zip(names, outputs, strict=False))


def _null(cursor: Cursor) -> Cursor:
    return Cursor(written("NULL", cursor.tokens[0]), cursor.file, cursor.dialect)


@dataclass
class Variables:
    """Those of one file."""

    _texts: dict[str, Tokens] = field(default_factory=dict)
    _trees: dict[str, exp.Expr] = field(default_factory=dict)
    """The values of those that a query names as it does a column."""

    def assign(self, name: str, value: Cursor) -> bool:
        """False if the value, with all those that went into it, is too large to keep."""
        if value.traits.variables == "marked":
            fits = len(value.tokens) <= _LARGEST
            self._texts[name.lower()] = (value if fits else _null(value)).tokens
            return fits
        tree = value.restarted().expression()
        query = self.around(exp.select(tree))
        tree = query.subquery() if query.args.get("from_") else tree
        nodes = list(tree.dfs())
        fits = len(nodes) <= _LARGEST and is_shallow(nodes)
        self._trees[name] = tree if fits else exp.null()
        return fits

    def write_into(self, tokens: Tokens) -> None:
        """Replace each `$name` and `getvariable('name')` by its value."""
        for at in reversed(range(len(tokens) - 1 if self._texts else 0)):
            is_call = word_at(tokens, at) == "GETVARIABLE"
            use = tokens[at : at + (4 if is_call else 2)]
            is_use = is_call or use[0].token_type is TokenType.PARAMETER
            if is_use and (text := self._texts.get(use[-1 - is_call].text.lower())):
                value = [like(use[-1], token.token_type, token.text) for token in text]
                opening, shutting = written("()", use[-1])
                tokens[at : at + len(use)] = [opening, *value, shutting] if value[1:] else value

    def tables_behind(self, code: Cursor) -> list[Name]:
        """Those that went into the variables that the code names like columns."""
        words = {token.text.lower() for token in code.tokens} if self._trees else set()
        trees = (self._trees[name] for name in sorted(words & self._trees.keys()))
        nodes = (node for tree in trees for node in table_references(tree, code.dialect))
        return [Name.of_node(node) for node in nodes]

    def around(self, query: exp.Query) -> exp.Query:
        """Put a query where it sees the variables that it names, unless a column hides them."""
        columns = query.find_all(exp.Column) if self._trees else ()
        names = sorted(self._trees.keys() & {column.parts[0].name for column in columns})
        if not names:
            return query
        outputs = [exp.Alias(this=self._trees[n].copy(), alias=identifier(n)) for n in names]
        values = exp.Select(expressions=outputs)
        rows = exp.Lateral(this=query.subquery(), alias=exp.TableAlias(this=identifier("result")))
        return exp.select("result.*").from_(values.subquery("variables")).join(rows)
