"""Spelling a template for an engine that has no macros, by writing each one in place.

The engine's vocabulary is closed: a function is a macro, or is listed as meaning what it means in
DuckDB. Any other is Inexpressible. Inside a macro, `own.f(x)` is the engine's own `f`.
"""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import pairwise

from lineage.transpile.macros import Macro
from lineage.transpile.sql_text import (
    Brackets,
    Piece,
    is_lambda,
    is_name,
    is_term,
    lambda_variables,
    outer_tokens,
    parse,
    tokens,
    written,
)
from lineage.transpile.unsupported import Inexpressible

REPEATABLE = 160
"""Up to so many characters in all, a value is written again; a lambda would cost more."""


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


class MacroExpander:
    def __init__(self, vocabulary: Vocabulary) -> None:
        self._vocabulary = vocabulary
        self._macros = {(m.name, _arity(m)): m for m in vocabulary.macros}
        self._known: dict[tuple[str, bool], str] = {}

    def translate(self, template: str, *, lenient: bool = False) -> str:
        """With `lenient`, a cast that fails and a call of `error` give NULL."""
        if (template, lenient) not in self._known:
            operands = self._operands(_parsed(template), _Scope({}, 0, lenient))
            self._known[template, lenient] = ", ".join(operands)
        return self._known[template, lenient]

    def _text(self, pieces: Sequence[Piece], scope: _Scope) -> str:
        if pieces and pieces[0] == " ":
            pieces = pieces[1:]
        if names := _variables(pieces):
            own = {n: n if n[0] == "_" else f"_{n}{scope.depth}" for n in names}
            inner = replace(scope, values={**scope.values, **own}, depth=scope.depth + 1)
            return _lambda(list(own.values()), self._text(pieces[1:], inner))
        texts: list[str] = []
        for before, piece in pairwise((" ", *pieces)):
            follows_word = is_name(before)
            if piece in ("//", ":"):
                raise Inexpressible(f"the operator {piece}")
            if isinstance(piece, str):
                texts.append(scope.values.get(piece, piece))
            elif piece.opening == "(" and follows_word:
                texts[-1] = self._call(str(before), piece.parts, scope)
            elif piece.opening == "(":
                texts.append(f"({', '.join(self._operands(piece.parts, scope))})")
            elif follows_word or isinstance(before, Brackets):
                texts[-1] = self._subscript(texts[-1], piece.parts[0], scope)
            else:
                listed = ", ".join(self._operands(piece.parts, scope))
                texts.append(self._vocabulary.array.format(listed))
        return "".join(texts).strip()

    def _operands(self, parts: Iterable[Sequence[Piece]], scope: _Scope) -> list[str]:
        return [self._text(part, scope) for part in parts if part]

    def _subscript(self, items: str, index: Sequence[Piece], scope: _Scope) -> str:
        if ":" not in index:
            return self._apply("list_extract", [items, self._text(index, scope)], scope)
        at = index.index(":")
        bounds = self._operands((index[:at], index[at + 1 :]), scope)
        return self._apply("list_slice", [items, *bounds], scope)

    def _call(self, name: str, parts: list[list[Piece]], scope: _Scope) -> str:
        if name in ("CAST", "TRY_CAST"):
            at = parts[0].index("AS")
            value, wanted = self._text(parts[0][:at], scope), written(parts[0][at + 1 :]).strip()
            if body := self._form(f"CAST AS {wanted}", [value]):
                return self._expand(["a"], _parsed(body)[0], [value], scope)
            word = "TRY_CAST" if scope.lenient else name
            return f"{word}({value} AS {self._vocabulary.type_sql(wanted)})"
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
            return self._expand(names, _parsed(body)[0], operands, scope)
        if "$*" not in operands and (macro := self._macros.get((name, len(operands)))):
            return self._expand(macro.parameters, _parsed(macro.body)[0], operands, scope)
        if macro := self._macros.get((name, None)):
            listed = {macro.parameters[0].removesuffix("..."): ", ".join(operands)}
            return _term(self._text(_parsed(macro.body)[0], replace(scope, values=listed)))
        if name in self._vocabulary.same or name.startswith("own."):
            return f"{name.removeprefix('own.')}({', '.join(operands)})"
        raise Inexpressible(name)

    def _expand(
        self, names: Sequence[str], body: Sequence[Piece], operands: list[str], scope: _Scope
    ) -> str:
        values, bound = dict(scope.values), {}
        for name, operand in zip(names, operands, strict=True):
            uses = _uses(name, body)
            if uses < 2 or uses * len(operand) <= REPEATABLE or _is_simple(operand):
                values[name] = _term(operand)
            else:
                values[name] = f"_{name}{scope.depth}"
                bound[values[name]] = operand
        text = self._text(body, replace(scope, values=values, depth=scope.depth + 1))
        return self._vocabulary.bind(bound, text) if bound else _term(text)


def text_of(operand: str) -> str:
    """For a form: the text of quoted literals that are joined by `||`. Raises Inexpressible."""
    texts = [token for token in tokens(operand) if token not in ("(", "|", ")", " ")]
    if not all(text.startswith("'") for text in texts):
        raise Inexpressible("a computed pattern")
    return "".join(text[1:-1].replace("''", "'") for text in texts)


def _lambda(names: Sequence[str], body: str) -> str:
    return f"({', '.join(names)}) -> {body}" if names[1:] else f"{names[0]} -> {body}"


def _arity(macro: Macro) -> int | None:
    return None if "".join(macro.parameters).endswith("...") else len(macro.parameters)


def _is_simple(operand: str) -> bool:
    return len(tokens(operand.removeprefix("-"))) == 1


def _term(text: str) -> str:
    """A lambda stays bare too."""
    return text if is_term(text) or "->" in outer_tokens(text) else f"({text})"


def _variables(pieces: Sequence[Piece]) -> list[str]:
    """Those of a lambda."""
    return lambda_variables(str(pieces[0])) if pieces and is_lambda(pieces[0]) else []


def _uses(name: str, pieces: Sequence[Piece]) -> int:
    return sum(
        piece == name if isinstance(piece, str) else sum(_uses(name, p) for p in piece.parts)
        for piece in pieces
    )


@cache
def _parsed(template: str) -> list[list[Piece]]:
    """On one line, and with no space after an opening bracket."""
    found = [" " if token.isspace() else token for token in tokens(template)]
    pairs = pairwise(("(", *found))
    return parse("".join(new for old, new in pairs if new != " " or old not in ("(", "[")))
