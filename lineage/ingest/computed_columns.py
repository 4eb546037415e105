"""`compute` columns: a Python expression, run by an evaluator that can reach nothing else."""

import ast
import math
import re
from collections.abc import Callable, Mapping, Sequence
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from functools import partial
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from simpleeval import DEFAULT_OPERATORS, EvalWithCompoundTypes, InvalidExpression

from lineage.ingest import parse_values
from lineage.ingest.column_formulas import by_column
from lineage.ingest.text_records import BadValue
from lineage.ingest.value_shapes import Groups
from lineage.model import Column, DataType, LineageError, fault
from lineage.model.loading import Computed


class Formula:
    def __init__(self, column: Column, source: Computed, datatype: DataType) -> None:
        self._column, self._type = column, datatype
        self._known: dict[str, str | None] = {}
        self._evaluator = Evaluator()
        self._code = re.sub(r"\{(\d+)\}", r"input_\1", source.code).strip()
        count = len(source.parameters) + len(source.file_columns)
        self._inputs = [f"input_{number}" for number in range(1, count + 1)]
        for name in re.findall(r"\binput_\d+", self._code):
            if name not in self._inputs:
                raise self._refusal(f"it has no input {{{name.removeprefix('input_')}}}")
        try:
            self._tree = self._evaluator.parse(self._code)
        except (SyntaxError, ValueError, RecursionError, MemoryError, InvalidExpression) as error:
            raise self._refusal(f"it is not a Python expression ({error})") from None

    def results(self, inputs: Sequence[pa.Array], count: int) -> pa.Array:
        """In the column's type, or as text that is judged like any other. Raises BadValue."""
        named = dict(zip(self._inputs, inputs, strict=True))
        if (values := by_column(self._tree, named, self._type)) is not None:
            return values
        keys = pa.repeat(0, count)
        for values in inputs:
            codes = _codes(values)
            keys = pc.add(pc.multiply(Groups(keys).of_rows, pa.scalar(count)), codes)
        groups = Groups(keys)
        firsts = [values.take(groups.firsts).to_pylist() for values in inputs]
        if len(self._known) > _REMEMBERED:
            self._known.clear()
        texts = []
        for index, *row in zip(groups.firsts.to_pylist(), *firsts, strict=True):
            if (key := repr(row)) not in self._known:
                self._known[key] = self._result(row, index)
            texts.append(self._known[key])
        return groups.spread(texts, pa.string())

    def _result(self, row: Sequence[Any], index: int) -> str | None:
        inputs = dict(zip(self._inputs, row, strict=True))
        try:
            value = self._evaluator.result(self._code, self._tree, inputs)
            if callable(value):
                raise self._refusal("it gives a function, not a value")
            is_json = value is None or isinstance(value, bool | list | tuple | dict)
            return parse_values.as_text(value) if is_json else str(value)
        except LineageError:
            raise
        except Exception as error:
            if None in row and (isinstance(error, TypeError) or "None" in str(error)):
                return None
            if isinstance(error, InvalidExpression):
                raise self._refusal(str(error).partition(" for expression")[0]) from None
            # Python's own message would quote the value, which may be redacted.
            reason = f"makes the code fail with {type(error).__name__}"
            raise BadValue(reason, "correct the value, or the column's formula", index) from None

    def _refusal(self, reason: str) -> LineageError:
        return fault(
            f'cannot run the code of "{self._column.name}": {reason}',
            self._column.location,
            f"use its inputs, operators, methods of text and dates, and {', '.join(FUNCTIONS)}",
        )


def _codes(values: pa.Array) -> pa.Array:
    """A number for each distinct value. Arrow cannot compare lists."""
    if pa.types.is_list(values.type):
        return pa.arange(0, len(values))
    return values.dictionary_encode("encode").indices


_REMEMBERED = 100_000
_MOST_DIGITS = 1000
_MOST_WORK = 1_000_000
"""The characters and items of all the values on the way to one result, beside its inputs' own."""
_USES_OF_INPUT = 100

_STATES = """AL AK - AZ AR CA - CO CT DE DC FL GA - HI ID IL IN IA KS KY LA ME MD MA MI MN MS MO MT
NE NV NH NJ NM NY NC ND OH OK OR PA - RI SC SD TN TX UT VT VA - WA WV WI WY"""
_FIPS = {state: code for code, state in enumerate(_STATES.split(), 1) if state != "-"}
_FIPS |= {"AS": 60, "GU": 66, "MP": 69, "PR": 72, "VI": 78}


def _text_of(value: Any) -> str:
    if value is None:
        raise TypeError("NULL has no text")
    return str(value)


def _check_digits(count: float) -> None:
    if abs(count) > _MOST_DIGITS:
        raise InvalidExpression(f"it makes a number of more than {_MOST_DIGITS:,} digits")


def _round(number: Any, ndigits: int | None = None) -> Any:
    _check_digits(ndigits or 0)
    return round(number, ndigits)


def _sum(numbers: Any, start: Any = 0) -> Any:
    if isinstance(start, list | tuple):  # joining them takes quadratic time
        raise InvalidExpression("it sums lists")
    return sum(numbers, start)


def _power(base: Any, exponent: Any) -> Any:
    if isinstance(base, int) and isinstance(exponent, int) and base:
        _check_digits(math.log10(abs(base)) * max(exponent, 0))
    return base**exponent


FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{each.__name__: each for each in (abs, bool, float, int, len, max, min)},
    **{each.__name__: each for each in (date, datetime, time, timedelta, Decimal)},
    "round": _round,
    "str": _text_of,
    "sum": _sum,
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


_GROWTH: Mapping[str, Callable[..., int]] = {
    **dict.fromkeys(("ljust", "rjust", "zfill"), lambda _, width, *__: width),
    "join": lambda text, items: len(text) * len(items),
    "replace": lambda text, old, new, *_: text.count(old) * len(new),
}
"""What a method of text may add to it, known before the call."""


def _size(value: Any) -> int:
    if isinstance(value, str | bytes):
        return len(value) + 1
    if isinstance(value, list | tuple | set | dict):
        return sum(map(_size, value.items() if isinstance(value, dict) else value)) + 1
    if isinstance(value, int | Decimal) and value:
        digits = value.adjusted() if isinstance(value, Decimal) else int(math.log10(abs(value)))
        _check_digits(digits)
        return abs(digits) + 1
    return 1


class Evaluator(EvalWithCompoundTypes):  # type: ignore[misc]
    """simpleeval bounds single operators. This also bounds their sum, methods and formats."""

    def __init__(self) -> None:
        bounded = {ast.Mult: self._times, ast.Mod: self._modulo, ast.Pow: _power}
        super().__init__(DEFAULT_OPERATORS | bounded, dict(FUNCTIONS), allowed_attrs=_ATTRIBUTES)
        self._left = 0

    def result(self, code: str, tree: ast.AST, inputs: Mapping[str, Any]) -> Any:
        """Raises InvalidExpression for what the code may not do, and whatever the code raises."""
        self.names = {**FUNCTIONS, "fips_dict": _FIPS, **inputs}
        self._left = _MOST_WORK + _USES_OF_INPUT * sum(map(_size, inputs.values()))
        return self.eval(code, tree)

    def _spend(self, work: int) -> None:
        self._left -= max(work, 0)
        if self._left < 0:
            raise InvalidExpression(f"it makes more than {_MOST_WORK:,} characters or items")

    def _eval(self, node: ast.AST) -> Any:
        value = super()._eval(node)
        self._spend(_size(value))
        return value

    def _times(self, left: Any, right: Any) -> Any:
        for items, count in ((left, right), (right, left)):
            if isinstance(items, str | bytes | list | tuple) and isinstance(count, int):
                self._spend(_size(items) * count)
        return left * right

    def _modulo(self, left: Any, right: Any) -> Any:
        if isinstance(left, str | bytes):
            for spec in re.findall(r"%([^a-zA-Z%]*)", str(left).replace("%%", "")):
                if "*" in spec or "(" in spec:
                    raise InvalidExpression("its % format has a * or a name")
                self._spend_on_format(spec, right)
        return left % right

    def _spend_on_format(self, spec: str, value: Any) -> None:
        self._spend(_size(value) + sum(map(int, re.findall(r"\d+", spec))))

    def _eval_formattedvalue(self, node: ast.FormattedValue) -> str:
        value = self._eval(node.value)
        _text_of(value)
        spec = self._eval(node.format_spec) if node.format_spec else ""
        if not isinstance(value, date | time):
            self._spend_on_format(spec, value)
        return format(value, spec)

    def _eval_attribute(self, node: ast.Attribute) -> Any:
        found = super()._eval_attribute(node)
        grows = node.attr in _GROWTH and isinstance(found.__self__, str)
        return partial(self._grown, found) if grows else found

    def _grown(self, method: Any, *arguments: Any) -> Any:
        self._spend(_GROWTH[method.__name__](method.__self__, *arguments))
        return method(*arguments)
