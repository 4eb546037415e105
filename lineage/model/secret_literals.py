"""The literals that are secret by their place in SQL: keys, and the values of secret names.

sqlglot's tokenizer stops at the first fault and skips what it takes for a command, so this has
its own, which takes any text.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache
from itertools import pairwise

from sqlglot import Dialect

from lineage.model.masking import HIDDEN, counted_rows, may_hold_secret
from lineage.model.secret_forms import (
    awaits_secret,
    is_secret_name,
    is_secret_template,
    without_secrets,
)

_TAKES_KEY = re.compile(
    r"crypt|hmac|cipher|jwt|^keys\.|(?:^|[._])sign$"
    r"|(?:secret|password|(?:api|access|private|secret|signing|symmetric|derive)_key)$"
)
_KEY_COMES_FIRST = re.compile(r"^(?:aead\.|keys\.|deterministic_)|(?:passphrase|secret|_key)$")
_HASHES = re.compile(r"(?:.*\.)?(?:md5|sha\d*|digest|hash\w*|farm_fingerprint)(?:_hex|_binary)?")
_TAKES_PAIRS = re.compile(r"config|object|map|struct|header|hstore")
LOOKS_UP = re.compile(r"current_setting|getenv|getvariable|env_var|(?:try_)?secret|from|select")
"""Their strings say where a secret is kept."""
_METHOD = re.compile(
    r"(?:hmac-?)?(?:md5|sha[\d-]*)|(?:aes|bf|3?des|xdes|cbc|ecb|gcm|ctr|hs)(?:[-_/]?(?:\d{3}|cbc|ecb"
    r"|gcm|ctr|pad:\w+))*|aead_aes_\w+|pkcs|none|default|utf-?8|hex|base64|escape|\W{0,2}"
    r"|(?:(?:cipher|compress|s2k|sess|convert|disable|unicode)[\w-]+=\w+[, ]*)+",
    re.IGNORECASE,
)
"""What else an encryption function is told: an algorithm, an encoding, a separator."""
_STARTS_CODE = re.compile(
    r"\s*(?:(?:select|with|begin|declare|insert|update|delete|merge|create|alter|copy|return"
    r"|import|def|var|let|const)\s|--\s|/\*|<<|#)",
    re.IGNORECASE,
)
_COMPARES = frozenset({"=", "==", "<>", "!="})
_ASSIGNS = _COMPARES | {":=", "=>", ":", "to", "default"}
_ENDS_ITEM = frozenset(
    {",", ";", "and", "or", "then", "else", "end", "when", "from", "where", "select", "as", "into"}
    | {"union", "on", "join", "declare", "begin", "loop", "set", "having", "group", "order"}
)
_STRINGS = frozenset({"single", "double", "triple", "dollar"})
_TYPES = frozenset({"text", "varchar", "bytea", "string", "bytes", "binary", "blob", "cast", "as"})
_CONSTANT_WORDS = _TYPES | set(
    """null true false default date time timestamp interval array
    current_date current_timestamp""".split()
)
_SHORTEST_SALT = 6
_LONGEST_TYPE = 10
_DEEPEST = 8


@cache
def _lexer(dialect: str) -> re.Pattern[str]:
    """Where the dialect is not known, double quotes may hold a string, as in YAML and Python."""
    words = Dialect.get_or_raise(dialect).tokenizer_class if dialect else None
    escape = r"\\.|" if words and "\\" in words.STRING_ESCAPES else ""
    double = "name" if words and '"' not in words.QUOTES else "double"
    triple = (
        r"""|(?P<triple>'''.*?'''|\"\"\".*?\"\"\")""" if words and "'''" in words.QUOTES else ""
    )
    return re.compile(
        rf"""(?P<comment>--[^\n]*|/\*.*?(?:\*/|\Z)){triple}
        |(?P<dollar>(?P<tag>\$(?:[^\W\d]\w*)?\$).*?(?:(?P=tag)|\Z))
        |(?P<single>[eE]'(?:\\.|''|[^'])*+'?|[bBrRxXnN]{{0,2}}'(?:{escape}''|[^'])*+'?)
        |(?P<{double}>"(?:\\.|""|[^"\n])*+")
        |(?P<number>\d[\w.]*)|(?P<word>[\w$][\w.]*)|(?P<sign>:=|=>|::|\|\||<>|[!=]=|\S)""",
        re.VERBOSE | re.DOTALL,
    )


@dataclass(slots=True, eq=False)
class _Piece:
    """A token, or brackets with what they hold."""

    kind: str
    start: int
    end: int
    word: str
    """In lower case. Empty for a string, which must not pass for a keyword or a sign."""
    text: str
    """Without quotes."""
    inner: "list[_Piece]" = field(default_factory=list)

    @property
    def is_string(self) -> bool:
        return self.kind in _STRINGS

    @property
    def name(self) -> str:
        return self.word.rpartition(".")[2]


def in_prose(text: str, dialect: str, depth: int = 0) -> str:
    """Text that is no code, but may quote some."""
    text = without_secrets(text)
    return Code(text, dialect, depth, is_prose=True).masked() if "'" in text else text


class Code:
    def __init__(self, text: str, dialect: str, depth: int = 0, is_prose: bool = False) -> None:
        self._text, self._dialect, self._depth, self._is_prose = text, dialect, depth, is_prose
        self._quoted: list[_Piece] = []
        self._lists: list[tuple[str, list[_Piece]]] = [("", [])]
        """What each pair of brackets holds, beside the word before it."""
        self._shown: dict[int, tuple[int, str]] = {}
        self._key_names: set[str] = set()
        self._read()
        for call, pieces in self._lists:
            self._hide_keys(call, pieces)
            self._hide_appended(call, pieces)

    def names_of_keys(self) -> set[str]:
        """The columns and variables that it uses as keys, also in the body of a function."""
        bodies = (self._content(piece)[1] for piece in self._quoted if piece.is_string)
        inner = (Code(body, self._dialect) for body in bodies if _STARTS_CODE.match(body))
        return self._key_names.union(*(code._key_names for code in inner))

    def masked(self) -> str:
        self._key_names = self.names_of_keys()
        for call, pieces in self._lists:
            self._hide_named(pieces)
            self._count_rows(pieces, is_insert=call == "using")
        for piece in self._quoted:
            if piece.start not in self._shown:
                self._look_inside(piece)
        parts: list[str] = []
        done = 0
        for start, (end, shown) in sorted(self._shown.items()):
            if start >= done:
                lost_lines = self._text.count("\n", start, end) - shown.count("\n")
                parts += self._text[done:start], shown, "\n" * lost_lines
                done = end
        return without_secrets("".join(parts) + self._text[done:], is_code=True)

    def _read(self) -> None:
        around: list[list[_Piece]] = []
        pieces = self._lists[0][1]
        for match in _lexer(self._dialect).finditer(self._text):
            kind, text = match.lastgroup or "", match[0]
            bare = text.strip("'\"")
            piece = _Piece(kind, *match.span(), "" if kind in _STRINGS else bare.lower(), bare)
            if piece.is_string or kind in ("comment", "name"):
                self._quoted.append(piece)
            if text in ("(", "[", "{"):
                self._lists.append((pieces[-1].word if pieces else "", piece.inner))
                pieces.append(piece)
                around.append(pieces)
                piece.end, pieces = len(self._text), piece.inner
            elif text in (")", "]", "}") and around:
                pieces = around.pop()
                pieces[-1].end = piece.end
            elif kind != "comment":
                pieces.append(piece)

    def _hide_keys(self, call: str, pieces: list[_Piece]) -> None:
        if not pieces or LOOKS_UP.fullmatch(call):
            return
        arguments = _split(pieces)
        if _TAKES_KEY.search(call):
            is_data = len(arguments) > 1 and not _KEY_COMES_FIRST.search(call)
            is_named = any(piece.word in ("=>", ":=") for piece in arguments[0])
            is_literal = all(piece.is_string for piece in arguments[0])
            for argument in arguments[is_data and not (is_named or is_literal) :]:
                self._hide_key(argument)
        elif _HASHES.fullmatch(call):
            self._hide_salts(pieces, False)
        elif pieces[0].is_string and is_secret_template(pieces[0].text):
            self._hide_key(pieces[1:])
        elif _TAKES_PAIRS.search(call):
            for name, value in zip(arguments[::2], arguments[1::2], strict=False):
                if len(name) == 1 and name[0].is_string and is_secret_name(name[0].text):
                    self._hide(value)

    def _hide_appended(self, call: str, pieces: list[_Piece]) -> None:
        joiner = "," if call == "concat" else "||"
        for at, (piece, after) in enumerate(pairwise(pieces)):
            if piece.is_string and after.word == joiner and awaits_secret(self._content(piece)[1]):
                is_call = at + 3 < len(pieces) and bool(pieces[at + 3].inner)
                self._hide_key(pieces[at + 2 : at + 3 + is_call])

    def _hide_key(self, pieces: list[_Piece]) -> None:
        for piece in _leaves(pieces):
            if piece.kind in ("word", "name") and piece.word not in _TYPES:
                self._key_names.add(piece.name)
            elif piece.is_string and not _METHOD.fullmatch(piece.text):
                self._hide([piece])

    def _hide_salts(self, pieces: list[_Piece], is_concat: bool) -> None:
        """A long constant that is hashed together with a value."""
        is_joined = is_concat or any(piece.word == "||" for piece in pieces)
        for at, piece in enumerate(pieces):
            call = pieces[at - 1] if at else piece
            if piece.inner and (call.kind != "word" or call.word.startswith(("con", "cast"))):
                self._hide_salts(piece.inner, call.word.startswith("concat"))
            elif is_joined and piece.is_string and len(piece.text) >= _SHORTEST_SALT:
                is_branch = call.word in ("then", "else", "when", "=")
                self._hide([] if is_branch or _METHOD.fullmatch(piece.text) else [piece])

    def _is_secret(self, piece: _Piece, value: Sequence[_Piece] = ()) -> bool:
        text = "".join(part.text for part in value if part.is_string)
        is_key = piece.kind in ("word", "name") and piece.name in self._key_names
        return is_key or (len(piece.text) < 100 and is_secret_name(piece.text, text))

    def _hide_named(self, pieces: list[_Piece]) -> None:
        start = 0
        for at, piece in enumerate(pieces):
            before, after = pieces[max(at - 1, 0)], pieces[min(at + 1, len(pieces) - 1)]
            if piece.word in _ENDS_ITEM:
                item, start = pieces[start:at], at + 1
                if piece.word == "as" and self._is_secret(after, item) and _is_constant(item):
                    self._hide(item)
            elif piece.word in _ASSIGNS:
                # A declaration has a type between the name and the value.
                is_declared = piece.word in (":=", "default") or before.word in _TYPES
                value = _value(pieces, at + 1)
                compared = value if piece.word in _COMPARES and not is_declared else ()
                names = pieces[max(start, at - _LONGEST_TYPE) : at] if is_declared else [before]
                if any(self._is_secret(name, compared) for name in names):
                    self._hide(value)
            elif piece.is_string and before.kind == "word" and not self._is_prose:
                is_login = before.word == "by" and pieces[at - 2].word == "identified"
                if is_login or is_secret_name(before.word):
                    self._hide([piece])
            if piece.word == "function" and self._is_secret(after):
                self._hide_returned(pieces[at:])

    def _hide_returned(self, pieces: list[_Piece]) -> None:
        """The constant of a function such as `encryption_key()`."""
        for before, piece in pairwise(pieces):
            if piece.word == ";":
                return
            if piece.is_string and before.word in ("as", "return") and not pieces[2].inner:
                self._hide([piece])

    def _hide(self, pieces: list[_Piece]) -> None:
        for piece in _leaves(pieces):
            if piece.is_string and piece.text.strip("%"):
                opening, _, closing = self._content(piece)
                self._shown[piece.start] = piece.end, opening + HIDDEN + closing

    def _count_rows(self, pieces: list[_Piece], *, is_insert: bool) -> None:
        for at, piece in enumerate(pieces):
            is_insert = piece.word == "insert" or (is_insert and piece.word not in (";", "select"))
            if is_insert and piece.kind == "word" and piece.word == "values":
                end = at + 1
                while end < len(pieces) and pieces[end].word in ("(", ","):
                    end += 1
                rows = [row for row in pieces[at:end] if row.word == "("]
                if rows and (len(rows) > 1 or _is_constant(rows)):
                    self._shown[piece.start] = rows[-1].end, counted_rows(len(rows))

    def _content(self, piece: _Piece) -> tuple[str, str, str]:
        """The opening quote, what it holds, and the closing one if that is there."""
        text = self._text[piece.start : piece.end]
        if piece.kind == "comment":
            opening, closing = text[:2], "*/"
        elif piece.kind == "dollar":
            opening = closing = text[: text.index("$", 1) + 1]
        elif piece.kind == "single":
            opening, closing = text[: text.index("'") + 1], "'"
        else:
            opening = closing = text[: 3 if piece.kind == "triple" else 1]
        rest = text[len(opening) :]
        return opening, rest.removesuffix(closing), closing if rest.endswith(closing) else ""

    def _look_inside(self, piece: _Piece) -> None:
        opening, content, closing = self._content(piece)
        if not may_hold_secret(content):
            return
        quote = "\\'" if "\\'" in content and "''" not in content else "''"
        plain = content.replace(quote, "'") if piece.kind == "single" else content
        if self._depth > _DEEPEST:
            shown = HIDDEN
        elif piece.kind != "comment" and _STARTS_CODE.match(plain):
            is_sql = not re.match(r"\s*(?:import|def|var|let|const|#)", plain)
            shown = Code(plain, self._dialect if is_sql else "", self._depth + 1).masked()
        elif piece.kind == "comment":
            shown = Code(without_secrets(plain), self._dialect, self._depth + 1).masked()
        else:
            shown = in_prose(plain, self._dialect, self._depth + 1)
        if shown != plain:
            shown = shown.replace("'", quote) if piece.kind == "single" else shown
            self._shown[piece.start] = piece.end, opening + shown + closing


def _split(pieces: list[_Piece]) -> list[list[_Piece]]:
    items: list[list[_Piece]] = [[]]
    for piece in pieces:
        if piece.word == ",":
            items.append([])
        else:
            items[-1].append(piece)
    return items


def _leaves(pieces: list[_Piece]) -> Iterator[_Piece]:
    """The tokens, less the names of functions and what a lookup is given."""
    lists = [pieces]
    for level in lists:
        for at, piece in enumerate(level):
            is_query = any(first.word == "select" for first in piece.inner[:1])
            is_lookup = at and LOOKS_UP.fullmatch(level[at - 1].word)
            if piece.inner and is_query:
                lists.append(_value(piece.inner, 1))
            elif piece.inner and not is_lookup:
                lists.append(piece.inner)
            elif not (at + 1 < len(level) and piece.kind == "word" and level[at + 1].inner):
                yield piece


def _value(pieces: list[_Piece], start: int) -> list[_Piece]:
    """The expression that starts here."""
    end = start + 1
    while end < len(pieces):
        if pieces[end].inner and pieces[end - 1].kind == "word":
            end += 1
        elif pieces[end].word in ("||", "::"):
            end += 2
        else:
            break
    return pieces[start:end]


def _is_constant(pieces: list[_Piece]) -> bool:
    return all(
        piece.kind not in ("word", "name")
        or piece.word in _CONSTANT_WORDS
        or before.word in ("::", "as")
        for before, piece in pairwise((*pieces[:1], *_leaves(pieces)))
    )
