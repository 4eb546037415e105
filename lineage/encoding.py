"""Which encoding a model or a data file was saved in."""

import re
from collections.abc import Iterable

from charset_normalizer import from_bytes

_USUAL = ["utf_8", "utf_16", "cp1252"]
# Two bytes at a time up to ASCII again, so that it ends inside no character.
_FIRST_BEYOND_ASCII = re.compile(rb"(?s)(?=[\x80-\xff])(?:..)*?(?:[\0-\x7f]{2}|.?\Z)")


def encoding_of(chunks: Iterable[bytes], declared: str | None = None) -> str:
    """What a byte-order mark says, else what is declared, else UTF-8 or Windows-1252.

    Decoding fails if the file is in none of them.

    >>> encoding_of(["Zoë".encode()]), encoding_of(["Zoë".encode("windows-1252")])
    ('utf_8', 'cp1252')
    """
    # With no chunks to score, the first that fits wins. Scores mistake short texts.
    matches = from_bytes(
        _sample(chunks), steps=1, chunk_size=0, cp_isolation=_USUAL, preemptive_behaviour=False
    )
    fitting = (match.encoding for match in matches if match.bom or not declared)
    return next(fitting, declared or "utf_8")


def _sample(chunks: Iterable[bytes]) -> bytes:
    """A file may not fit in memory, and its ASCII says nothing about its encoding."""
    rest = iter(chunks)
    telling = next((chunk for chunk in rest if not chunk.isascii()), b"")
    found = _FIRST_BEYOND_ASCII.search(telling + next(rest, b""))
    return found[0] if found else b""
