"""`compute` columns: a Python expression, run by an evaluator that can reach nothing else."""

import re
from collections.abc import Callable, Sequence
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from typing import Any

import pyarrow as pa
from simpleeval import EvalWithCompoundTypes, InvalidExpression

from lineage.model import Column, LineageError, fault
from lineage.model.loading import Computed
from lineage.runtime.files import jsontext
from lineage.runtime.files.unfit import Unfit

_STATES = """AL AK - AZ AR CA - CO CT DE DC FL GA - HI ID IL IN IA KS KY LA ME MD MA MI MN MS MO MT
NE NV NH NJ NM NY NC ND OH OK OR PA - RI SC SD TN TX UT VT VA - WA WV WI WY"""
_FIPS = {state: code for code, state in enumerate(_STATES.split(), 1) if state != "-"}
_FIPS |= {"AS": 60, "GU": 66, "MP": 69, "PR": 72, "VI": 78}


def _text_of(value: Any) -> str:
    if value is None:
        raise TypeError("NULL has no text")
    return str(value)


_FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{each.__name__: each for each in (abs, bool, float, int, len, max, min, round, sum)},
    **{each.__name__: each for each in (date, datetime, time, timedelta, Decimal)},
    "str": _text_of,
}
_TEXT_METHODS = """capitalize count endswith find isalpha isdigit join ljust lower lstrip partition
removeprefix removesuffix replace rjust rsplit rstrip split startswith strip title upper zfill"""
_MOMENT_PARTS = """date day hour isoformat isoweekday minute month replace second strftime time
toordinal weekday year"""
_ATTRIBUTES = {
    type: {"combine", "fromisoformat", "fromordinal", "strptime"},
    str: set(_TEXT_METHODS.split()),
    dict: {"get"},
    timedelta: {"days", "seconds", "total_seconds"},
    **dict.fromkeys((date, datetime, time), frozenset(_MOMENT_PARTS.split())),
}


class _Evaluator(EvalWithCompoundTypes):  # type: ignore[misc]
    """Keeps an f-string from turning NULL into the text None."""

    def _eval_formattedvalue(self, node: Any) -> Any:
        _text_of(self._eval(node.value))
        return super()._eval_formattedvalue(node)


class Formula:
    def __init__(self, column: Column, source: Computed) -> None:
        self._column = column
        self._evaluator = _Evaluator(functions=dict(_FUNCTIONS), allowed_attrs=_ATTRIBUTES)
        self._code = re.sub(r"\{(\d+)\}", r"input_\1", source.code).strip()
        count = len(source.parameters) + len(source.file_columns)
        self._inputs = [f"input_{number}" for number in range(1, count + 1)]
        for name in re.findall(r"\binput_\d+", self._code):
            if name not in self._inputs:
                raise self._refusal(f"it has no input {{{name.removeprefix('input_')}}}")
        try:
            self._tree = self._evaluator.parse(self._code)
        except (SyntaxError, ValueError, RecursionError, InvalidExpression) as error:
            raise self._refusal(f"it is not a Python expression ({error})") from None

    def texts(self, inputs: Sequence[pa.Array], count: int) -> pa.Array:
        """The results as text, to be judged like any other value. Raises Unfit on a failure."""
        rows = zip(*(values.to_pylist() for values in inputs), strict=True)
        results: dict[str, str | None] = {}
        texts = []
        for index, row in enumerate(rows if inputs else [()] * count):
            if (key := repr(row)) not in results:
                results[key] = self._result(row, index)
            texts.append(results[key])
        return pa.array(texts, pa.string())

    def _result(self, row: Sequence[Any], index: int) -> str | None:
        inputs = dict(zip(self._inputs, row, strict=True))
        self._evaluator.names = {**_FUNCTIONS, "fips_dict": _FIPS, **inputs}
        try:
            value = self._evaluator.eval(self._code, self._tree)
            if callable(value):
                raise self._refusal("it gives a function, not a value")
            is_json = value is None or isinstance(value, bool | list | tuple | dict)
            return jsontext.as_text(value) if is_json else str(value)
        except LineageError:
            raise
        except Exception as error:
            if None in row and (isinstance(error, TypeError) or "None" in str(error)):
                return None
            if isinstance(error, InvalidExpression):
                raise self._refusal(str(error).partition(" for expression")[0]) from None
            # Python's own message would quote the value, which may be redacted.
            reason = f"makes the code fail with {type(error).__name__}"
            raise Unfit(reason, "correct the value, or the column's `code`", index) from None

    def _refusal(self, reason: str) -> LineageError:
        return fault(
            f'cannot run the code of "{self._column.name}": {reason}',
            self._column.location,
            f"use its inputs, operators, methods of text and dates, and {', '.join(_FUNCTIONS)}",
        )
