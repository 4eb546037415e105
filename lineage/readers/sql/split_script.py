"""A script, cut into its statements and blocks as the dialect's usual client would send them."""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache

from sqlglot.tokenizer_core import Token

from lineage.model import Location
from lineage.readers.definitions import SourceFile
from lineage.readers.sql.cursor import Cursor
from lineage.readers.sql.procedural.block_grammar import parse_blocks
from lineage.readers.sql.procedural.blocks import Block
from lineage.readers.sql.procedural.languages import Language, language_of
from lineage.sql.parse.parser import tokenize
from lineage.sql.parse.repair_tokens import cut_long_names

_END = "LINEAGE_END_OF_BATCH"
_COMMENT = r"--[^\n]*|/\*.*?\*/"
_QUOTED = r"""\b[Nn]?q'(?:\[.*?\]|\{.*?\}|\(.*?\)|<.*?>|(?P<sign>\S).*?(?P=sign))'
    | '[^']*' | "[^"]*" | \[[^\]\n]*\]"""
_ESCAPED = r"""'(?:\\.|[^'\\])*' | "(?:\\.|[^"\\])*" | `[^`]*`"""


def script_batches(file: SourceFile, dialect: str) -> Iterator[Iterator[Block]]:
    """Raises LineageError if a quote is never closed."""
    language = language_of(dialect)
    if language.client_line:
        file = replace(file, text="".join(_as_sent(file.text, language)))
    tokens, start = script_tokens(file, 1, dialect), 0
    ends = (
        [at for at, token in enumerate(tokens) if token.text == _END] if _END in file.text else []
    )
    for end in (*ends, len(tokens)):
        yield parse_blocks(Cursor(tokens[start:end], file, dialect), in_body=False)
        start = end + 1


def quoted_code(body: Cursor) -> Cursor:
    """The inside of a string. Raises LineageError."""
    file = replace(body.file, text=body.tokens[0].text)
    tokens = script_tokens(file, body.tokens[0].line - body.text.count("\n"), body.dialect)
    return Cursor(tokens, file, body.dialect)


def copied(code: Cursor) -> Cursor:
    """The rest, with tokens of its own, since parsing changes them."""
    copy = code.ahead()
    copy.tokens = [
        Token(t.token_type, t.text, t.line, t.col, t.start, t.end, list(t.comments))
        for t in copy.tokens
    ]
    return copy


def script_tokens(file: SourceFile, first_line: int, dialect: str) -> list[Token]:
    """Raises LineageError if a quote is never closed."""
    tokens = tokenize(file.text, Location(file.name, first_line), dialect)
    return cut_long_names(tokens, dialect, file.other_languages)


def _as_sent(text: str, language: Language) -> Iterator[str]:
    """Without the client's lines, and with `_END` after each batch. Lines keep their numbers."""
    at, delimiter, is_between = 0, "", True
    while found := _client_pattern(language, delimiter, is_between).search(text, at):
        yield text[at : found.start()]
        at, kind = found.end(), found.lastgroup
        if kind == "delimiter":
            delimiter = "" if found[kind] == ";" else found[kind]
        elif kind == "end":
            yield f" {_END} "
        elif kind == "call":
            yield f"{found[kind]}; "
        elif kind != "client":
            yield found[0]
        is_between = is_between if kind == "comment" else kind not in ("quoted", "other")
    yield text[at:]


@lru_cache(maxsize=32)
def _client_pattern(language: Language, delimiter: str, is_between: bool) -> re.Pattern[str]:
    """`is_between` statements, where the client looks for its commands."""
    never = "(?!)"
    end = rf"^[ \t]*(?:{language.batch_end})[ \t\r]*$" if language.batch_end else never
    parts = [
        f"(?P<end>{re.escape(delimiter) if delimiter else end})",
        "(?P<comment>" + _COMMENT + r"|\#[^\n]*" * language.backslash_escapes + ")",
        "(?P<semicolon>;)",
        f"(?P<quoted>{_ESCAPED if language.backslash_escapes else _QUOTED})",
    ]
    if language.sets_delimiter:
        parts.insert(0, r"^[ \t]*DELIMITER[ \t]+(?P<delimiter>\S+)[ \t\r]*(?=$|--|\#)")
    if is_between:
        parts.append(rf"^[ \t]*(?P<client>{language.client_line})")
        parts += [
            rf"^[ \t]*(?:{language.call_line or never})(?P<call>[^\n]*?)(?=--|$)",
            r"(?P<other>\S)",
        ]
    return re.compile("|".join(parts), re.VERBOSE | re.DOTALL | re.MULTILINE | re.IGNORECASE)
