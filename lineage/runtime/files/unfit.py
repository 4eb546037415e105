"""A value that does not fit its column."""

import json

_SHOWN = 80


class Unfit(Exception):
    """`reason` continues a sentence that starts with the value, and never quotes the value."""

    def __init__(self, reason: str, fix: str = "", index: int = 0) -> None:
        super().__init__(reason)
        self.reason = reason
        self.fix = fix or "correct the value, or change the column's type"
        self.index = index
        """The value's place in its batch."""


class Ambiguous(Unfit):
    """A value that a setting would settle."""


def quoted(value: str) -> str:
    return json.dumps(value[:_SHOWN] + "…" * (len(value) > _SHOWN), ensure_ascii=False)
