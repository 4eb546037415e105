"""The names of time zones that mean the same on every engine."""

from collections.abc import Mapping
from functools import cache
from zoneinfo import available_timezones

_UNCLEAR = {"CET", "EET", "MET", "WET", "EST", "MST", "HST", "Factory", "localtime"}
"""Some engine takes each of these for an abbreviation with a fixed offset, or does not have it."""


@cache
def zones() -> Mapping[str, str]:
    """Each name as IANA spells it, under its lower case.

    >>> zones()["japan"], "cet" in zones(), "+02:00" in zones()
    ('Japan', False, False)
    """
    return {name.lower(): name for name in sorted(available_timezones() - _UNCLEAR)}
