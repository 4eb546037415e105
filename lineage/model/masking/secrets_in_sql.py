"""The literals that are secret by their place in SQL: keys, and the values of secret names.

sqlglot's tokenizer stops at the first fault and skips what it takes for a command, so this has
its own, which takes any text.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache
from itertools import pairwise, takewhile

from lineage.model.masking.secrets_in_text import (
    HIDDEN,
    awaits_secret,
    is_secret_name,
    is_secret_template,
    may_hold_secret,
    without_secrets,
)

_TAKES_KEY = re.compile(
    r"crypt|hmac|cipher|jwt|^keys\.|(?:^|[._])sign$"
    r"|(?:secret|password|(?:api|access|private|secret|signing|symmetric|derive)_key)$"
)
_KEY_COMES_FIRST = re.compile(r"^(?:aead\.|keys\.|deterministic_)|(?:passphrase|secret|_key)$")
_TAKES_LOGIN = re.compile(r"(?:.*\.)?sp_(?:add(?:linkedsrv)?login|(?:add|set)approle|password)")
"""SQL Server's procedures that take a name, and after it a password by its place."""
_AFTER_CALL = (";", "go", "exec", "execute", "select", "insert", "update", "delete", "set", "end")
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
_TEXT_TYPE = re.compile(r"n?(?:var)?char2?|varbinary|sysname")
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
    from sqlglot import Dialect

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
class _Token:
    """A token, or brackets with what they hold."""

    kind: str
    start: int
    end: int
    word: str
    """In lower case. Empty for a string, which must not pass for a keyword or a sign."""
    text: str
    """Without quotes."""
    inner: "list[_Token]" = field(default_factory=list)

    @property
    def is_string(self) -> bool:
        return self.kind in _STRINGS

    @property
    def name(self) -> str:
        return self.word.rpartition(".")[2]


def counted_rows(count: int) -> str:
    """What is shown in the place of rows that the model spells out."""
    return f"VALUES /* {count:,} row{'s' * (count != 1)} */"


def in_prose(text: str, dialect: str, depth: int = 0) -> str:
    """Text that is no code, but may quote some."""
    text = without_secrets(text)
    return Code(text, dialect, depth, is_prose=True).masked() if "'" in text else text


class Code:
    """SQL or another language's code, as tokens in nested brackets."""

    def __init__(self, text: str, dialect: str, depth: int = 0, is_prose: bool = False) -> None:
        self._text, self._dialect, self._depth, self._is_prose = text, dialect, depth, is_prose
        self._quoted: list[_Token] = []
        self._lists: list[tuple[str, list[_Token]]] = [("", [])]
        """What each pair of brackets holds, beside the word before it."""
        self._shown: dict[int, tuple[int, str]] = {}
        self._key_names: set[str] = set()
        self._read()
        for call, tokens in self._lists:
            self._hide_keys(call, tokens)
            self._hide_appended(call, tokens)
        if self._key_names:
            self._follow_assignments(self._lists[0][1])

    def names_of_keys(self) -> set[str]:
        """The columns and variables that it uses as keys, also in the body of a function."""
        bodies = (self._content(token)[1] for token in self._quoted if token.is_string)
        inner = (Code(body, self._dialect) for body in bodies if _STARTS_CODE.match(body))
        return self._key_names.union(*(code._key_names for code in inner))

    def masked(self) -> str:
        self._key_names = self.names_of_keys()
        for call, tokens in self._lists:
            self._hide_named(tokens)
            self._count_rows(tokens, is_insert=call == "using")
        for token in self._quoted:
            if token.start not in self._shown:
                self._look_inside(token)
        parts: list[str] = []
        done = 0
        for start, (end, shown) in sorted(self._shown.items()):
            if start >= done:
                lost_lines = self._text.count("\n", start, end) - shown.count("\n")
                parts += self._text[done:start], shown, "\n" * lost_lines
                done = end
        return without_secrets("".join(parts) + self._text[done:], is_code=True)

    def _read(self) -> None:
        around: list[list[_Token]] = []
        tokens = self._lists[0][1]
        for match in _lexer(self._dialect).finditer(self._text):
            kind, text = match.lastgroup or "", match[0]
            bare = text.strip("'\"")
            token = _Token(kind, *match.span(), "" if kind in _STRINGS else bare.lower(), bare)
            if token.is_string or kind in ("comment", "name"):
                self._quoted.append(token)
            if text in ("(", "[", "{"):
                self._lists.append((tokens[-1].word if tokens else "", token.inner))
                tokens.append(token)
                around.append(tokens)
                token.end, tokens = len(self._text), token.inner
            elif text in (")", "]", "}") and around:
                tokens = around.pop()
                tokens[-1].end = token.end
            elif kind != "comment":
                tokens.append(token)

    def _hide_keys(self, call: str, tokens: list[_Token]) -> None:
        if not tokens or LOOKS_UP.fullmatch(call):
            return
        arguments = _split(tokens)
        if _TAKES_KEY.search(call):
            is_data = len(arguments) > 1 and not _KEY_COMES_FIRST.search(call)
            is_named = any(token.word in ("=>", ":=") for token in arguments[0])
            is_literal = all(token.is_string for token in arguments[0])
            for argument in arguments[is_data and not (is_named or is_literal) :]:
                self._hide_key(argument)
        elif _HASHES.fullmatch(call):
            self._hide_salts(tokens, False)
        elif tokens[0].is_string and is_secret_template(tokens[0].text):
            self._hide_key(tokens[1:])
        elif _TAKES_PAIRS.search(call):
            for name, value in zip(arguments[::2], arguments[1::2], strict=False):
                if len(name) == 1 and name[0].is_string and is_secret_name(name[0].text):
                    self._hide(value)

    def _hide_appended(self, call: str, tokens: list[_Token]) -> None:
        joiner = "," if call == "concat" else "||"
        for at, (token, after) in enumerate(pairwise(tokens)):
            if token.is_string and after.word == joiner and awaits_secret(self._content(token)[1]):
                is_call = at + 3 < len(tokens) and bool(tokens[at + 3].inner)
                self._hide_key(tokens[at + 2 : at + 3 + is_call])

    def _follow_assignments(self, tokens: list[_Token]) -> None:
        """A variable that is copied into a key is a key too. The last assignment comes first."""
        for at in reversed(range(len(tokens))):
            if tokens[at].word in (":=", "="):
                near = tokens[max(at - _LONGEST_TYPE, 0) : at][::-1]
                names = [*takewhile(lambda token: token.word not in _ENDS_ITEM, near)]
                opening = near[len(names)].word if near[len(names) :] else ""
                is_set = tokens[at].word == ":=" or opening in ("set", "declare")
                if is_set and any(token.name in self._key_names for token in names):
                    value = takewhile(lambda token: token.word not in _ENDS_ITEM, tokens[at + 1 :])
                    self._key_names.update(one.name for one in value if one.kind == "word")

    def _hide_key(self, tokens: list[_Token]) -> None:
        for token in _leaves(tokens):
            if token.kind in ("word", "name") and token.word not in _TYPES:
                self._key_names.add(token.name)
            elif token.is_string and not _METHOD.fullmatch(token.text):
                self._hide([token])

    def _hide_salts(self, tokens: list[_Token], is_concat: bool) -> None:
        """A long constant that is hashed together with a value."""
        is_joined = is_concat or any(token.word == "||" for token in tokens)
        for at, token in enumerate(tokens):
            call = tokens[at - 1] if at else token
            if token.inner and (call.kind != "word" or call.word.startswith(("con", "cast"))):
                self._hide_salts(token.inner, call.word.startswith("concat"))
            elif is_joined and token.is_string and len(token.text) >= _SHORTEST_SALT:
                is_branch = call.word in ("then", "else", "when", "=")
                self._hide([] if is_branch or _METHOD.fullmatch(token.text) else [token])

    def _is_secret(self, token: _Token, value: Sequence[_Token] = ()) -> bool:
        text = "".join(part.text for part in value if part.is_string)
        is_key = token.kind in ("word", "name") and token.name in self._key_names
        return is_key or (len(token.text) < 100 and is_secret_name(token.text, text))

    def _hide_named(self, tokens: list[_Token]) -> None:
        start = 0
        for at, token in enumerate(tokens):
            before, after = tokens[max(at - 1, 0)], tokens[min(at + 1, len(tokens) - 1)]
            if token.word in _ENDS_ITEM:
                item, start = tokens[start:at], at + 1
                if token.word == "as" and self._is_secret(after, item) and _is_constant(item):
                    self._hide(item)
            elif token.word in _ASSIGNS:
                # A declaration has a type between the name and the value.
                is_declared = token.word in (":=", "default") or before.word in _TYPES
                is_declared |= bool(_TEXT_TYPE.fullmatch(tokens[at - 1 - bool(before.inner)].word))
                value = _value(tokens, at + 1)
                compared = value if token.word in _COMPARES and not is_declared else ()
                names = tokens[max(start, at - _LONGEST_TYPE) : at] if is_declared else [before]
                if any(self._is_secret(name, compared) for name in names):
                    self._hide(value)
            elif token.is_string and before.kind == "word" and not self._is_prose:
                is_login = before.word == "by" and tokens[at - 2].word == "identified"
                if is_login or is_secret_name(before.word):
                    self._hide([token])
            elif _TAKES_LOGIN.fullmatch(token.word):
                given = takewhile(lambda one: one.word not in _AFTER_CALL, tokens[at + 1 :])
                self._hide([one for one in given if one.is_string]["password" not in token.word :])
            if token.word == "function" and self._is_secret(after):
                self._hide_returned(tokens[at:])

    def _hide_returned(self, tokens: list[_Token]) -> None:
        """The constant of a function such as `encryption_key()`."""
        is_head = True
        for before, token in pairwise(tokens):
            if token.word in ("create", "go"):
                return
            is_head &= token.word != ";"
            is_body = is_head and before.word == "as" and not any(one.inner for one in tokens[2:3])
            if token.is_string and (is_body or before.word == "return"):
                self._hide([token])

    def _hide(self, tokens: list[_Token]) -> None:
        for token in _leaves(tokens):
            if token.is_string and token.text.strip("%"):
                opening, _, closing = self._content(token)
                self._shown[token.start] = token.end, opening + HIDDEN + closing

    def _count_rows(self, tokens: list[_Token], *, is_insert: bool) -> None:
        for at, token in enumerate(tokens):
            is_insert = token.word == "insert" or (is_insert and token.word not in (";", "select"))
            if is_insert and token.kind == "word" and token.word == "values":
                end = at + 1
                while end < len(tokens) and tokens[end].word in ("(", ","):
                    end += 1
                rows = [row for row in tokens[at:end] if row.word == "("]
                if rows and (len(rows) > 1 or _is_constant(rows)):
                    self._shown[token.start] = rows[-1].end, counted_rows(len(rows))

    def _content(self, token: _Token) -> tuple[str, str, str]:
        """The opening quote, what it holds, and the closing one if that is there."""
        text = self._text[token.start : token.end]
        if token.kind == "comment":
            opening, closing = text[:2], "*/"
        elif token.kind == "dollar":
            opening = closing = text[: text.index("$", 1) + 1]
        elif token.kind == "single":
            opening, closing = text[: text.index("'") + 1], "'"
        else:
            opening = closing = text[: 3 if token.kind == "triple" else 1]
        rest = text[len(opening) :]
        return opening, rest.removesuffix(closing), closing if rest.endswith(closing) else ""

    def _look_inside(self, token: _Token) -> None:
        opening, content, closing = self._content(token)
        if not may_hold_secret(content):
            return
        quote = "\\'" if "\\'" in content and "''" not in content else "''"
        plain = content.replace(quote, "'") if token.kind == "single" else content
        if self._depth > _DEEPEST:
            shown = HIDDEN
        elif token.kind != "comment" and _STARTS_CODE.match(plain):
            is_sql = not re.match(r"\s*(?:import|def|var|let|const|#)", plain)
            shown = Code(plain, self._dialect if is_sql else "", self._depth + 1).masked()
        elif token.kind == "comment":
            shown = Code(without_secrets(plain), self._dialect, self._depth + 1).masked()
        else:
            shown = in_prose(plain, self._dialect, self._depth + 1)
        if shown != plain:
            shown = shown.replace("'", quote) if token.kind == "single" else shown
            self._shown[token.start] = token.end, opening + shown + closing


def _split(tokens: list[_Token]) -> list[list[_Token]]:
    items: list[list[_Token]] = [[]]
    for token in tokens:
        if token.word == ",":
            items.append([])
        else:
            items[-1].append(token)
    return items


def _leaves(tokens: list[_Token]) -> Iterator[_Token]:
    """The tokens, less the names of functions and what a lookup is given."""
    lists = [tokens]
    for level in lists:
        for at, token in enumerate(level):
            is_query = any(first.word == "select" for first in token.inner[:1])
            is_lookup = at and LOOKS_UP.fullmatch(level[at - 1].word)
            if token.inner and is_query:
                lists.append(_value(token.inner, 1))
            elif token.inner and not is_lookup:
                lists.append(token.inner)
            elif not (at + 1 < len(level) and token.kind == "word" and level[at + 1].inner):
                yield token


def _value(tokens: list[_Token], start: int) -> list[_Token]:
    """The expression that starts here."""
    end = start + 1
    while end < len(tokens):
        if tokens[end].inner and tokens[end - 1].kind == "word":
            end += 1
        elif tokens[end].word in ("||", "::"):
            end += 2
        else:
            break
    return tokens[start:end]


def _is_constant(tokens: list[_Token]) -> bool:
    return all(
        token.kind not in ("word", "name")
        or token.word in _CONSTANT_WORDS
        or before.word in ("::", "as")
        for before, token in pairwise((*tokens[:1], *_leaves(tokens)))
    )
