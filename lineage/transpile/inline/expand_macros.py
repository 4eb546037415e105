"""Spelling a template for an engine that has no macros, by writing each one in place.

The engine's vocabulary is closed: a function is a macro, or is listed as meaning what it means in
DuckDB. Any other is Inexpressible. Inside a macro, `own.f(x)` is the engine's own `f`.
"""

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import NamedTuple

from lineage.transpile.expressions.templates import QUOTED, Macro, is_term
from lineage.transpile.unsupported import Inexpressible

_TOKEN = re.compile(rf"{QUOTED}|lambda [\w, ]+:|\$\*|[\w.$]+|//|\s+|.")
_WORD = re.compile(r"[\w.$]+")
_SIMPLE = re.compile(rf"-?[\w.$]+|{QUOTED}")
_LAMBDA = re.compile(r"(\w+|\([\w, ]+\)) -> ")

REPEATABLE = 160
"""Up to so many characters in all, a value is written again; a lambda would cost more."""


class _Group(NamedTuple):
    opening: str
    parts: "list[list[_Piece]]"


_Piece = str | _Group
Form = Callable[..., str | None]
"""Given a call's operands, the body of a macro whose parameters are `a`, `b`, `c` and `d`."""


@dataclass(frozen=True)
class Vocabulary:
    macros: Sequence[Macro]
    """Of two with one name and number of parameters, the later counts."""
    same: Collection[str]
    forms: Mapping[str, Form]
    """For what depends on a literal operand. None leaves the call to a macro."""
    types: Mapping[str, str]
    array_type: str
    array: str
    first: str
    """The last three are patterns for `str.format`."""

    def type_sql(self, written: str) -> str:
        if written.endswith("[]"):
            return self.array_type.format(self.type_sql(written[:-2]))
        if written not in self.types and not written.startswith("DECIMAL("):
            raise Inexpressible(f"the type {written.partition('(')[0].lower()}")
        return self.types.get(written, written)

    def bind(self, values: Mapping[str, str], body: str) -> str:
        """Two at a time, since Trino's time to plan doubles with each lambda inside another."""
        waiting = list(values)
        while waiting:
            names, waiting = waiting[:2], waiting[2:]
            lists = ", ".join(self.array.format(values[name]) for name in names)
            function = "zip_with" if names[1:] else "transform"
            body = self.first.format(f"{function}({lists}, {_lambda(names, body)})")
        return body


@dataclass(frozen=True)
class _Scope:
    values: Mapping[str, str]
    depth: int = 0
    """Goes into the names of variables, so that none captures one from outside its macro."""
    lenient: bool = False


class Translator:
    def __init__(self, vocabulary: Vocabulary) -> None:
        self._vocabulary = vocabulary
        self._macros = {(m.name, _arity(m.parameters)): m for m in vocabulary.macros}

    def translate(self, template: str, *, lenient: bool = False) -> str:
        """With `lenient`, a cast that fails and a call of `error` give NULL."""
        return ", ".join(self._text(p, _Scope({}, 0, lenient)) for p in _parsed(template).parts)

    def _text(self, pieces: Sequence[_Piece], scope: _Scope) -> str:
        if names := _variables(pieces):
            own = {n: n if n[0] == "_" else f"_{n}{scope.depth}" for n in names}
            inner = replace(scope, values={**scope.values, **own}, depth=scope.depth + 1)
            return _lambda(list(own.values()), self._text(pieces[1:], inner))
        texts: list[str] = []
        for before, piece in zip((" ", *pieces), pieces, strict=False):
            follows_word = isinstance(before, str) and bool(_WORD.fullmatch(before))
            if piece in ("//", ":"):
                raise Inexpressible(f"the operator {piece}")
            if isinstance(piece, str):
                texts.append(scope.values.get(piece, piece))
            elif piece.opening == "(" and follows_word:
                texts[-1] = self._call(str(before), piece.parts, scope)
            elif piece.opening == "(":
                texts.append(f"({', '.join(self._operands(piece.parts, scope))})")
            elif follows_word or isinstance(before, _Group):
                texts[-1] = self._subscript(texts[-1], piece.parts[0], scope)
            else:
                listed = ", ".join(self._operands(piece.parts, scope))
                texts.append(self._vocabulary.array.format(listed))
        return "".join(texts).strip()

    def _operands(self, parts: Iterable[Sequence[_Piece]], scope: _Scope) -> list[str]:
        return [self._text(part, scope) for part in parts if part]

    def _subscript(self, items: str, index: Sequence[_Piece], scope: _Scope) -> str:
        if ":" not in index:
            return self._apply("list_extract", [items, self._text(index, scope)], scope)
        at = index.index(":")
        bounds = self._operands((index[:at], index[at + 1 :]), scope)
        return self._apply("list_slice", [items, *bounds], scope)

    def _call(self, name: str, parts: list[list[_Piece]], scope: _Scope) -> str:
        if name in ("CAST", "TRY_CAST"):
            at = parts[0].index("AS")
            value, written = self._text(parts[0][:at], scope), _written(parts[0][at + 1 :]).strip()
            if body := self._form(f"CAST AS {written}", [value]):
                return self._expand(["a"], _parsed(body).parts[0], [value], scope)
            word = "TRY_CAST" if scope.lenient else name
            return f"{word}({value} AS {self._vocabulary.type_sql(written)})"
        if name == "invoke":
            values = self._operands(parts[1:], scope)
            return self._expand(_variables(parts[0]), parts[0][1:], values, scope)
        if name == "error" and scope.lenient:
            return "NULL"
        return self._apply(name, self._operands(parts, scope), scope)

    def _form(self, name: str, operands: list[str]) -> str | None:
        form = self._vocabulary.forms.get(name)
        return form(*operands) if form else None

    def _apply(self, name: str, operands: list[str], scope: _Scope) -> str:
        scope = replace(scope, values={})
        if body := self._form(name, operands):
            names = list("abcd"[: len(operands)])
            return self._expand(names, _parsed(body).parts[0], operands, scope)
        if "$*" not in operands and (macro := self._macros.get((name, len(operands)))):
            names = _WORD.findall(macro.parameters)
            return self._expand(names, _parsed(macro.body).parts[0], operands, scope)
        if macro := self._macros.get((name, None)):
            listed = {macro.parameters.removesuffix("..."): ", ".join(operands)}
            return _term(self._text(_parsed(macro.body).parts[0], replace(scope, values=listed)))
        if name in self._vocabulary.same or name.startswith("own."):
            return f"{name.removeprefix('own.')}({', '.join(operands)})"
        raise Inexpressible(name)

    def _expand(
        self, names: Sequence[str], body: Sequence[_Piece], operands: list[str], scope: _Scope
    ) -> str:
        values, bound = dict(scope.values), {}
        for name, operand in zip(names, operands, strict=True):
            uses = _uses(name, body)
            if _SIMPLE.fullmatch(operand) or uses < 2 or uses * len(operand) <= REPEATABLE:
                values[name] = _term(operand)
            else:
                values[name] = f"_{name}{scope.depth}"
                bound[values[name]] = operand
        text = self._text(body, replace(scope, values=values, depth=scope.depth + 1))
        return self._vocabulary.bind(bound, text) if bound else _term(text)


def text_of(operand: str) -> str:
    """For a form: the text of quoted literals that are joined by `||`. Raises Inexpressible."""
    if re.sub(QUOTED, "", operand).strip("(|) "):
        raise Inexpressible("a computed pattern")
    return "".join(part[1:-1].replace("''", "'") for part in re.findall(QUOTED, operand))


def _lambda(names: Sequence[str], body: str) -> str:
    return f"({', '.join(names)}) -> {body}" if names[1:] else f"{names[0]} -> {body}"


def _arity(parameters: str) -> int | None:
    return None if parameters.endswith("...") else len(_WORD.findall(parameters))


def _term(text: str) -> str:
    return text if _LAMBDA.match(text) or is_term(text) else f"({text})"


def _variables(pieces: Sequence[_Piece]) -> list[str]:
    """Those of a lambda."""
    first = pieces[0] if pieces else None
    return _WORD.findall(first)[1:] if isinstance(first, str) and first[:7] == "lambda " else []


def _uses(name: str, pieces: Sequence[_Piece]) -> int:
    return sum(
        piece == name if isinstance(piece, str) else sum(_uses(name, p) for p in piece.parts)
        for piece in pieces
    )


def _written(pieces: Sequence[_Piece]) -> str:
    return "".join(
        piece
        if isinstance(piece, str)
        else piece.opening + ", ".join(map(_written, piece.parts)) + ")]"[piece.opening == "["]
        for piece in pieces
    )


@cache
def _parsed(template: str) -> _Group:
    return _group("(", iter(_TOKEN.findall(template)))


def _group(opening: str, tokens: Iterator[str]) -> _Group:
    parts: list[list[_Piece]] = [[]]
    for token in tokens:
        if token in ")]":
            break
        if token == ",":
            parts.append([])
        elif token in "([":
            parts[-1].append(_group(token, tokens))
        elif parts[-1] or not token.isspace():
            parts[-1].append(" " if token.isspace() else token)
    return _Group(opening, parts)
