"""Which encoding a model or a data file was saved in."""

import codecs
import re
from collections.abc import Iterable
from itertools import chain

UTF_8, WESTERN = "utf-8", "windows-1252"

_MARKS = {codecs.BOM_UTF8: UTF_8, codecs.BOM_UTF16_LE: "utf-16", codecs.BOM_UTF16_BE: "utf-16"}
_USUAL = "windows-1250 windows-1251 windows-1253 windows-1254 windows-1257 gb18030 cp932 cp949"
_RARE = "windows-1255 windows-1256 koi8-r cp874 big5hkscs euc_jis_2004 cp850 mac-roman"
_ODDS = {WESTERN: 1.5} | dict.fromkeys(_USUAL.split(), 1.0) | dict.fromkeys(_RARE.split(), 0.4)
"""A few letters fit many encodings: to chardet alone, `°C` is Big5 and `Málaga` Windows-1250."""
_NOISE = 0.02
"""Confidences that differ by less tell little."""
_FIELD_END = re.compile(rb'[\0-\x1f,;"]')
"""None of these is part of a character in any of the encodings."""
_ENOUGH_FIELDS = 2000


def encoding_of(chunks: Iterable[bytes], declared: str | None = None) -> str:
    """What a byte-order mark says, else what is declared, else what the text looks like.

    No chunk ends inside a character. Decoding fails if no encoding that is tried fits.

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
    text = chunk.decode(errors="ignore")
    faults = len(chunk.decode(errors="replace")) - len(text)
    return len(text) - len(text.encode("ascii", "ignore")) >= faults


def _likeliest(sample: bytes) -> str:
    from chardet import detect_all

    found = detect_all(sample, ignore_threshold=True, compat_names=False, include_encodings=_ODDS)
    names = {codecs.lookup(name).name: name for name in _ODDS}
    scores = {names[codecs.lookup(f["encoding"] or WESTERN).name]: f["confidence"] for f in found}
    return max(_ODDS, key=lambda name: (scores.get(name, 0) + _NOISE) * _ODDS[name])
