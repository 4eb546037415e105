"""Dates, times and intervals as people write them."""

import re
from contextlib import suppress
from datetime import UTC, date, datetime, time
from decimal import Decimal
from functools import lru_cache

from lineage.ingest.text_records import Ambiguous, BadValue
from lineage.model import DataType, Loading

DAY_FIRST, MONTH_FIRST = "%d/%m/%Y", "%m/%d/%Y"

DAY_AND_TIME = re.compile(r"(.+?)(?:(?:T|,? +|:(?=\d\d:\d\d:))(\d{1,2}:\d\d.*))?")
TIME = re.compile(
    r"(?P<hour>\d{1,2}):(?P<minute>\d\d)(?::(?P<second>\d\d)(?:[.,](?P<fraction>\d+))?)?"
    r" ?(?P<half>[AP]M)? ?(?P<zone>Z|UTC|GMT|[-+]\d\d(?::?\d\d)?)?",
    re.IGNORECASE | re.ASCII,
)
_CLEAR_FORMATS = {
    re.sub("[dm]", "n", form.replace("%", "")): form
    for form in ("%Y/%m/%d", "%d/%b/%Y", "%d/%B/%Y", "%b/%d/%Y", "%B/%d/%Y", "%Y/%b/%d")
}
_WEEKDAY = re.compile(r"^(mon|tues?|wed(nes)?|thu(rs)?|fri|sat(ur)?|sun)(day)?,? ", re.IGNORECASE)
_MONTHS = {
    spelling: names.split()[0]
    for names in (
        "jan januar janv janvier",
        "feb februar févr février",
        "mar mär mrz märz mars",
        "apr avr avril",
        "may mai",
        "jun juni juin",
        "jul juli juil juillet",
        "aug août",
        "sep sept septembre",
        "oct okt oktober octobre",
        "nov novembre",
        "dec dez dezember déc décembre",
    )
    for spelling in names.split()
}
"""German and French names, by the English one that strptime knows."""
_ISO_FIX = "write dates as 2021-03-25"
_TOO_FINE = "is finer than a microsecond, and would be rounded"


def readings(text: str, date_format: str | None) -> dict[str, datetime]:
    """The moment that the text means with the day first and with the month first, where valid."""
    if date_format and (moment := _parsed(text, date_format)):
        return dict.fromkeys((DAY_FIRST, MONTH_FIRST), moment)
    if not (parts := DAY_AND_TIME.fullmatch(" ".join(text.split()))):
        return {}
    days = _days(parts[1], date_format)
    clock = to_time(parts[2]) if parts[2] and days else time()
    return {order: datetime.combine(day, clock) for order, day in days.items()}


@lru_cache(maxsize=1 << 16)
def _days(text: str, date_format: str | None) -> dict[str, datetime]:
    spelling = re.sub(r"(?<=\d)(st|nd|rd|th|er)\b", "", _WEEKDAY.sub("", text))
    spelling = re.sub(r"[^\W\d]+", lambda word: _MONTHS.get(word[0].lower(), word[0]), spelling)
    spelling = re.sub(r"[-./, ]+", "/", spelling)
    spelling = re.sub(r"(?<=\d)(?=[A-Za-z])|(?<=[A-Za-z])(?=\d)", "/", spelling)
    spelling = re.sub(r"^(\d{4})(\d\d)(\d\d)$", r"\1/\2/\3", spelling)
    if date_format:
        day_format = re.split(r"[ T]%[HI]", date_format)[0]
        respelt = re.sub(r"[-./, ]+", "/", day_format)
        if day := _parsed(text, day_format) or _parsed(spelling, respelt):
            return dict.fromkeys((DAY_FIRST, MONTH_FIRST), day)
        if re.match(r"%Y.?%d", date_format):
            return {}
    # strptime remembers only five formats, so it is asked about no more than may fit.
    form = re.sub(r"[^\W\d]{4,}", "B", spelling)
    form = re.sub(r"\d+", "n", re.sub(r"\d{4}", "Y", re.sub(r"[^\W\d]{3}", "b", form)))
    if form in _CLEAR_FORMATS and (day := _parsed(spelling, _CLEAR_FORMATS[form])):
        return dict.fromkeys((DAY_FIRST, MONTH_FIRST), day)
    if date_format:
        return {}
    return {form: day for form in (DAY_FIRST, MONTH_FIRST) if (day := _parsed(spelling, form))}


def _parsed(text: str, form: str) -> datetime | None:
    # Without separators, strptime would read 2021113 as one of two dates.
    if text.isdigit() and len(text) != len(form) + 2 * form.count("%Y") + form.count("%j"):
        return None
    with suppress(ValueError, re.error):
        return datetime.strptime(text, form)
    return None


def order_fix(loading: Loading) -> str:
    return loading.fix(_ISO_FIX, f'set `date_format` to "{DAY_FIRST}" or "{MONTH_FIRST}"')


def not_a_date(text: str, date_format: str | None, loading: Loading) -> BadValue:
    if date_format:
        return BadValue(f'is not a date in the format "{date_format}"')
    if re.fullmatch(r"\d\d?([-./ ]\d\d?[-./ ]|[-./ ]*[^\W\d]+[-./ ]*)\d\d([ :].*)?", text):
        example = "%d %b %y" if re.match(r"\d+\W*[^\W\d]", text) else "%d/%m/%y"
        fix = loading.fix(_ISO_FIX, f'set `date_format`, such as "{example}"')
        return Ambiguous("has a year of two digits", fix)
    if re.fullmatch(r"\d{5}([.,]\d+)?", text):
        fix = "format the spreadsheet's column as a date, and save it again"
        return BadValue("is not a date, but may be a spreadsheet's serial number for one", fix)
    return BadValue("is not a date", loading.fix(_ISO_FIX, "give their spelling as `date_format`"))


def to_time(text: str) -> time:
    if parts := TIME.fullmatch(" ".join(text.split())):
        fraction = (parts["fraction"] or "").rstrip("0")
        if len(fraction) > 6:
            raise BadValue(_TOO_FINE)
        hour, zone = int(parts["hour"]), parts["zone"] or ""
        if parts["half"]:
            hour = hour % 12 + 12 * (parts["half"].upper() == "PM") if hour <= 12 else 99
        zone = "Z" if zone.isalpha() else zone
        with suppress(ValueError):
            clock = f"{hour:02}:{parts['minute']}:{parts['second'] or '00'}.{fraction:0<6}"
            return time.fromisoformat(clock + zone)
    raise BadValue("is not a valid time")


def to_moment(moment: datetime, datatype: DataType) -> date:
    """Refuses what the type would drop. A time without a zone is taken as UTC."""
    if datatype.name == "date":
        if moment.time() != time():
            raise BadValue("has a time of day, which would be cut", "make the column a timestamp")
        return moment.date()
    if datatype.name == "timestamptz":
        try:
            return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
        except OverflowError:
            raise BadValue("is out of range") from None
    if moment.utcoffset():
        raise BadValue("has a time zone, which would be cut", "make the column a timestamptz")
    return moment.replace(tzinfo=None)


_MONTHS_IN, _DAYS, _MICROSECONDS = range(3)
_SPELLINGS: dict[str, tuple[int, int | Decimal]] = {
    "y yr yrs year years": (_MONTHS_IN, 12),
    "mon mons month months": (_MONTHS_IN, 1),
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


@lru_cache(maxsize=1 << 18)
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
        raise BadValue("is not an interval", _FIX)
    totals = [Decimal(0)] * 3
    for amount, unit in amounts:
        part, factor = _UNITS[unit]
        totals[part] += Decimal(amount) * factor
    if any(abs(total) >= 1 << bits for total, bits in zip(totals, (31, 31, 63), strict=True)):
        raise BadValue("is out of range")
    if any(total % 1 for total in totals):
        raise BadValue("has a fraction of a month, a day or a microsecond", _FIX)
    return "{} months {} days {} microseconds".format(*map(int, totals))
