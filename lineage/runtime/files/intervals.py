"""Intervals, respelt in the one way that every engine reads alike."""

import re
from decimal import Decimal

from lineage.runtime.files.unfit import Unfit

_MONTHS, _DAYS, _MICROSECONDS = range(3)
_SPELLINGS: dict[str, tuple[int, int | Decimal]] = {
    "y yr yrs year years": (_MONTHS, 12),
    "mon mons month months": (_MONTHS, 1),
    "w week weeks": (_DAYS, 7),
    "d day days": (_DAYS, 1),
    "h hr hrs hour hours": (_MICROSECONDS, 3_600_000_000),
    "m min mins minute minutes": (_MICROSECONDS, 60_000_000),
    "s sec secs second seconds": (_MICROSECONDS, 1_000_000),
    "ms millisecond milliseconds": (_MICROSECONDS, 1000),
    "us microsecond microseconds": (_MICROSECONDS, 1),
    "ns": (_MICROSECONDS, Decimal("0.001")),
}
_UNITS = {word: unit for words, unit in _SPELLINGS.items() for word in words.split()}
_AMOUNT = re.compile(r"([-+]?\d{1,20}(?:\.\d{1,9})?) ?([a-z]+),? ?", re.ASCII)
_CLOCK = re.compile(r"([-+]?)(\d{1,20}):([0-5]\d)(?::([0-5]\d(?:\.\d+)?))?$")
_FIX = 'write it as "1 year 2 months 3 days 04:05:06" or P1Y2M3DT4H5M6S'


def to_interval(text: str) -> str:
    """
    >>> to_interval("1 day 00:00:01.5")
    '0 months 1 days 1500000 microseconds'
    """
    text = " ".join(text.lower().split())
    if text.startswith("p"):
        days, _, clock = text[1:].partition("t")
        text = days.replace("m", "mon") + clock
    text = _CLOCK.sub(lambda at: f"{at[1]}{at[2]}h{at[1]}{at[3]}m{at[1]}{at[4] or 0}s", text)
    amounts = _AMOUNT.findall(text)
    if not amounts or _AMOUNT.sub("", text) or any(unit not in _UNITS for _, unit in amounts):
        raise Unfit("is not an interval", _FIX)
    totals = [Decimal(0)] * 3
    for amount, unit in amounts:
        part, factor = _UNITS[unit]
        totals[part] += Decimal(amount) * factor
    if any(abs(total) >= 1 << bits for total, bits in zip(totals, (31, 31, 63), strict=True)):
        raise Unfit("is out of range")
    if any(total % 1 for total in totals):
        raise Unfit("has a fraction of a month, a day or a microsecond", _FIX)
    return "{} months {} days {} microseconds".format(*map(int, totals))
