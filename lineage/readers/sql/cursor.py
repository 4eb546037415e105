"""A position in the tokens of one statement.

sqlglot gives up on much valid DDL, so we read a statement's frame word by word, and give sqlglot
only the queries, expressions and types inside it.
"""

from collections.abc import Container
from typing import NamedTuple

from sqlglot import exp
from sqlglot.tokenizer_core import Token, TokenType

from lineage.model import UNKNOWN_COLUMNS, DataType, LineageError, Location, fault, table_name
from lineage.readers.definitions import SourceFile
from lineage.sql.dialects import traits_of
from lineage.sql.names import written_parts
from lineage.sql.parse.parser import as_query, parse_tokens, parse_type, star_as_name
from lineage.sql.parse.tokens import BRACKETS, STRINGS, name_in, word_at, word_of, written

_GENERIC_TYPES = {"ARRAY", "MAP", "RANGE", "STRUCT", "TABLE"}


class Name(NamedTuple):
    database: str
    schema: str
    relation: str

    def __str__(self) -> str:
        return table_name(".".join(filter(None, self[:2])), self.relation)

    @classmethod
    def of(cls, parts: list[str]) -> "Name":
        return cls(*["", "", "", *parts][-3:])

    @classmethod
    def of_node(cls, node: exp.Table) -> "Name":
        return cls(node.catalog, node.db, node.name)

    @property
    def without_database(self) -> str:
        """Schema and name, which is how functions and types are looked up."""
        return table_name(self.schema, self.relation)

    def schemas(self, search_path: tuple[str, ...]) -> list[str]:
        """Where to look for it."""
        return [self.schema] if self.schema else [*search_path, "public"]


def phrases(text: str) -> frozenset[str]:
    """The words of a text. `PRIMARY+KEY` is one phrase."""
    return frozenset(word.replace("+", " ") for word in text.split())


class Cursor:
    def __init__(self, tokens: list[Token], file: SourceFile, dialect: str, line: int = 0) -> None:
        self.tokens = tokens
        self.file = file
        self.dialect, self.traits = dialect, traits_of(dialect)
        self.at = 0
        self.start = Location(file.name, tokens[0].line if tokens else line)

    def __bool__(self) -> bool:
        return self.at < len(self.tokens)

    @property
    def location(self) -> Location:
        if not self.tokens:
            return self.start
        return Location(self.file.name, self.tokens[min(self.at, len(self.tokens) - 1)].line)

    @property
    def text(self) -> str:
        """All of it, as written."""
        return self.file.text[self.tokens[0].start : self.tokens[-1].end + 1] if self.tokens else ""

    def peek(self, ahead: int = 0) -> str:
        return word_at(self.tokens, self.at + ahead)

    def words(self) -> set[str]:
        """The unquoted words of the rest, in upper case."""
        return set(map(word_of, self.tokens[self.at :]))

    def all_texts(self) -> set[str]:
        """The texts of all its tokens in lower case, quoted ones too."""
        return {token.text.lower() for token in self.tokens}

    def at_string(self) -> bool:
        return bool(self) and self.tokens[self.at].token_type in STRINGS

    def take(self, *choices: str) -> str:
        """Pass the first of these phrases that comes next, and return it."""
        first = self.peek()
        for phrase in choices if first else ():
            if not phrase.startswith(first):
                continue
            rest, count = f"{phrase} ", 0
            while rest and (word := self.peek(count)) and rest.startswith(f"{word} "):
                rest, count = rest[len(word) + 1 :], count + 1
            if not rest:
                self.at += count
                return phrase
        return ""

    def expect(self, *choices: str) -> str:
        if found := self.take(*choices):
            return found
        raise self.unexpected(" or ".join(choices))

    def unexpected(self, wanted: str) -> LineageError:
        near = f'near "{self.tokens[self.at].text[:40]}"' if self else "at its end"
        return fault(f"this SQL does not parse {near}", self.location, f"expected {wanted}")

    def skip(self) -> None:
        """Pass one token, or all that it brackets."""
        depth = angles = 0
        for at in range(self.at, len(self.tokens)):
            token = self.tokens[at]
            kind = token.token_type
            self.at += 1
            if kind in BRACKETS:
                depth += BRACKETS[kind]
            elif kind is TokenType.LT and self._opens_type(-2):
                angles += 1
            elif kind is TokenType.GT and angles:
                angles -= 1
            if depth <= 0 and not angles and not self._opens_type(-1):
                return
        if depth > 0:
            raise self.unexpected("a closing bracket")

    def _opens_type(self, ahead: int) -> bool:
        """Whether `ARRAY<` or the like stands there."""
        has_them = self.traits.structs
        return has_them and self.peek(ahead) in _GENERIC_TYPES and self.peek(ahead + 1) == "<"

    def until(self, words: Container[str], at_least_one: bool = False) -> "Cursor":
        """Pass and return what comes before one of these words, outside brackets."""
        first = self.at
        if at_least_one:
            self.skip()
        while self and (self.peek() not in words or self.peek(-1) == "."):
            self.skip()
        return self.part(first, self.at)

    def rest(self) -> "Cursor":
        first, self.at = self.at, len(self.tokens)
        return self.part(first, self.at)

    def ahead(self) -> "Cursor":
        """The rest, without passing it."""
        return self.part(self.at, len(self.tokens))

    def restarted(self) -> "Cursor":
        return self.part(0, len(self.tokens))

    def part(self, first: int, end: int) -> "Cursor":
        return Cursor(self.tokens[first:end], self.file, self.dialect, self.location.line)

    def group(self) -> "Cursor":
        """Pass the parentheses that come next, and return their inside."""
        if self.peek() != "(":
            raise self.unexpected("(")
        first = self.at
        self.skip()
        return self.part(first + 1, self.at - 1)

    def items(self, *separators: str) -> list["Cursor"]:
        """The rest, split at commas, or at these words."""
        found, separators = [], separators or (",",)
        while self:
            found.append(self.until(separators))
            self.take(*separators)
        return found

    def bracketed_items(self) -> list["Cursor"]:
        """Pass a list in parentheses, if one comes next, and return its items."""
        return self.group().items() if self.peek() == "(" else []

    def identifier(self) -> str:
        if not self or not (self.peek()[:1].isalnum() or self.peek()[:1] in ("", "_", "#")):
            raise self.unexpected("a name")
        name = name_in(self.tokens[self.at], self.dialect)
        if name == UNKNOWN_COLUMNS:
            raise star_as_name(self.location)
        self.at += 1
        return name

    def parts(self, keeps_case: bool = False) -> list[str]:
        """A dotted name."""

        def part() -> str:
            folded = self.identifier()
            return self.tokens[self.at - 1].text if keeps_case else folded

        if self.peek() == "IDENTIFIER" and self.peek(1) == "(":
            self.skip()
            return [one.name for one in written_parts(self.group().string(), self.dialect)]
        parts, is_path = [part()], self.traits.table_names_are_paths
        while sign := self.take(".", *(["-"] if is_path else [])):
            if sign == "-":
                parts[-1] += f"-{part()}"
                if parts[-1].endswith("."):  # `project-1.` ends in a number
                    parts[-1] += part()
            else:
                parts.append("public" if self.peek() == "." else part())
        return ".".join(parts).split(".") if is_path else parts

    def name(self) -> Name:
        """A table's name."""
        *place, relation = self.parts(self.traits.table_names_keep_case)
        if place[2:] and self.traits.remote_tables == "four_parts":
            place = [".".join(place)]
        return Name.of([*place, relation])

    def new_name(self, old: Name) -> Name | None:
        """What RENAME TO or SET SCHEMA makes of a name, if one of them comes next."""
        if self.take("RENAME TO"):
            return old._replace(relation=self.parts()[-1])
        return old._replace(schema=self.parts()[-1]) if self.take("SET SCHEMA") else None

    def names(self) -> tuple[str, ...]:
        """A list of columns in parentheses."""
        return tuple(item.identifier() for item in self.group().items())

    def string(self) -> str:
        """A string constant, which may continue in further ones."""
        if not self.at_string():
            raise self.unexpected("a string in quotes")
        text = ""
        while self.at_string():
            text += self.tokens[self.at].text
            self.at += 1
        return text

    def tree(self) -> exp.Expr:
        """The rest, parsed as a statement."""
        if not self:
            raise self.unexpected("a query")
        return parse_tokens(self.rest().tokens, self.file.text, self.start, self.dialect)

    def query(self) -> exp.Query:
        at, rest = self.location, self.rest()
        if rest.peek() == "VALUES" and not self.traits.values_is_query:
            opening = written("SELECT * FROM (", rest.tokens[0])
            rest.tokens = [*opening, *rest.tokens, *written(") AS given", rest.tokens[-1])]
        return as_query(rest.tree(), at)

    def selected(self) -> exp.Query:
        """The rest, parsed as what follows SELECT."""
        if not self:
            raise self.unexpected("an expression")
        rest = self.rest()
        rest.tokens[:0] = written("SELECT", rest.tokens[0])
        return rest.query()

    def expression(self) -> exp.Expr:
        outputs = self.selected().selects
        if len(outputs) != 1:
            raise self.unexpected("one expression")
        expression: exp.Expr = outputs[0].pop()
        return expression

    def datatype(self) -> DataType | None:
        """The rest, as a type."""
        text = self.rest().text
        is_of_other_column = text.upper().endswith("%TYPE")
        return parse_type(text, self.dialect) if text and not is_of_other_column else None
