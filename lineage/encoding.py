"""Which encoding a model or a data file was saved in."""

import codecs
import re
from collections.abc import Iterable
from itertools import chain

UTF_8, WESTERN = "utf-8", "windows-1252"

_MARKS = {codecs.BOM_UTF8: UTF_8, codecs.BOM_UTF16_LE: "utf-16", codecs.BOM_UTF16_BE: "utf-16"}
_USUAL = (WESTERN, "windows-1250", "windows-1251", "gb18030", "cp932")
_RARE = (*(f"windows-{page}" for page in range(1253, 1258)), "koi8-r", "cp874", "cp949")
_RARE += ("big5hkscs", "euc_jis_2004", "cp850", "mac-roman")
_NAMES = {codecs.lookup(name).name: name for name in (*_USUAL, *_RARE)}
_FIELD_END = re.compile(rb'[\n\r\t,;"]')
"""None of these is part of a character in any of the encodings."""
_ENOUGH_FIELDS = 2000


def encoding_of(chunks: Iterable[bytes], declared: str | None = None) -> str:
    """What a byte-order mark says, else what is declared, else what the text looks like.

    Each chunk ends with a line. Decoding fails if the file is in no encoding that is tried.

    >>> encoding_of(["Zoë".encode()]), encoding_of(["Москва".encode("windows-1251")])
    ('utf-8', 'windows-1251')
    """
    rest = iter(chunks)
    start = next(rest, b"")
    if known := next((name for mark, name in _MARKS.items() if start.startswith(mark)), declared):
        return known
    # A file may not fit in memory, and its ASCII says nothing about its encoding.
    fields: dict[bytes, None] = {}
    for chunk in (chunk for chunk in chain([start], rest) if not chunk.isascii()):
        if not fields and _is_utf_8(chunk):
            return UTF_8
        fields |= dict.fromkeys(field for field in _FIELD_END.split(chunk) if not field.isascii())
        if len(fields) >= _ENOUGH_FIELDS:
            break
    return _likeliest(b"\n".join(fields)) if fields else UTF_8


def _is_utf_8(chunk: bytes) -> bool:
    """Or mostly so: reading it will then point at the line that is not."""
    text = chunk.decode(errors="replace")
    faults = text.count("\ufffd")
    return not faults or len(text) - len(text.encode("ascii", "ignore")) >= 2 * faults


def _likeliest(sample: bytes) -> str:
    """A few letters fit many encodings, so the commoner ones start ahead."""
    from chardet import detect_all

    telling = sum(byte > 127 for byte in sample)
    tried = _NAMES if telling > 3 else _USUAL
    found = detect_all(sample, ignore_threshold=True, compat_names=False, include_encodings=tried)
    scores = {_NAMES[codecs.lookup(f["encoding"] or WESTERN).name]: f["confidence"] for f in found}
    head_start = 1.5 + 3 / telling
    odds = {name: score / head_start if name in _RARE else score for name, score in scores.items()}
    odds[WESTERN] = (odds.get(WESTERN, 0) + 0.0005) * head_start
    return max(odds, key=odds.__getitem__)
