"""`compute` columns: a Python expression, run by an evaluator that can reach nothing else."""

import ast
import math
import operator
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from functools import lru_cache, partial, reduce
from types import NoneType
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from simpleeval import DEFAULT_OPERATORS, EvalWithCompoundTypes, InvalidExpression

from lineage.ingest import parse_values
from lineage.ingest.text_records import BadValue
from lineage.ingest.value_shapes import Groups
from lineage.model import Column, DataType, LineageError, fault
from lineage.model.loading import Computed


class Formula:
    def __init__(self, column: Column, source: Computed, datatype: DataType) -> None:
        self._column, self._type = column, datatype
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
        """As text, to be judged like any other value, or as the column's floats or dates.

        Each distinct input is computed once. Raises BadValue on a failure.
        """
        if self._type.name == "double precision" and inputs:
            with suppress(pa.ArrowException, KeyError, OverflowError):
                named = dict(zip(self._inputs, inputs, strict=True))
                if isinstance(floats := _arithmetic(self._tree, named), pa.Array):
                    return floats
        is_varied = any(
            not values.null_count and _codes(values[:_PROBED])[-1].as_py() > 0.9 * _PROBED
            for values in inputs
        )
        if is_varied and (found := self._by_column(inputs)) and len(found) == count:
            return self._array(found)  # finding the few repeats would cost more
        groups = Groups(reduce(_paired, map(_codes, inputs)) if inputs else pa.repeat(0, count))
        inputs = [values.take(groups.firsts) for values in inputs]
        found = self._by_column(inputs) if inputs else None
        if found is None or len(found) < len(groups.firsts):
            rows = zip(groups.firsts.to_pylist(), *(v.to_pylist() for v in inputs), strict=True)
            ready = iter(found or ())
            found = [
                self._result(row, index) if found is None or None in row else next(ready)
                for index, *row in rows
            ]
        return self._array(found).take(groups.of_rows)

    def _array(self, found: list[Any]) -> pa.Array:
        kinds = set(map(type, found)) - {NoneType}
        if (kinds, self._type.name) in (({float}, "double precision"), ({date}, "date")):
            return pa.array(found, parse_values.arrow_type(self._type))
        return pa.array(found if kinds <= {str} else [*map(_written, found)], pa.string())

    def _by_column(self, inputs: Sequence[pa.Array]) -> list[Any] | None:
        """The results of the rows without a NULL. None if they must be computed one by one."""
        is_whole = reduce(pc.and_, (values.is_valid() for values in inputs))
        columns = (values.filter(is_whole).to_pylist() for values in inputs)
        with suppress(Exception):  # which the evaluator meets again, and explains
            named = dict(zip(self._inputs, columns, strict=True))
            return ColumnEvaluator(named, is_whole.true_count).results(self._tree)
        return None

    def _result(self, row: Sequence[Any], index: int) -> Any:
        inputs = dict(zip(self._inputs, row, strict=True))
        try:
            value = self._evaluator.result(self._code, self._tree, inputs)
        except Exception as error:
            if None in row and (isinstance(error, TypeError) or "None" in str(error)):
                return None
            if isinstance(error, InvalidExpression):
                raise self._refusal(str(error).partition(" for expression")[0]) from None
            # Python's own message would quote the value, which may be redacted.
            reason = f"makes the code fail with {type(error).__name__}"
            raise BadValue(reason, "correct the value, or the column's formula", index) from None
        if callable(value):
            raise self._refusal("it gives a function, not a value")
        return value

    def _refusal(self, reason: str) -> LineageError:
        return fault(
            f'cannot run the code of "{self._column.name}": {reason}',
            self._column.location,
            f"use its inputs, operators, methods of text and dates, and {', '.join(FUNCTIONS)}",
        )


_ARITHMETIC = {ast.Add: pc.add, ast.Sub: pc.subtract, ast.Mult: pc.multiply}
_ARITHMETIC[ast.Div] = pc.divide_checked


def _arithmetic(node: ast.AST, inputs: Mapping[str, pa.Array]) -> pa.Array | float:
    """With floats, Arrow gives just what Python does. Raises KeyError for any other formula."""
    match node:
        case ast.Expr(value):
            return _arithmetic(value, inputs)
        case ast.Name(name) if inputs[name].type == pa.float64():
            return inputs[name]
        case ast.Constant(int() | float() as number):
            return float(number)
        case ast.BinOp(left, sign, right):
            sides = _arithmetic(left, inputs), _arithmetic(right, inputs)
            if any(isinstance(side, pa.Array) for side in sides):
                return _ARITHMETIC[type(sign)](*sides)
    raise KeyError(node)


def _codes(values: pa.Array) -> pa.Array:
    """A number for each distinct value. Arrow cannot compare lists."""
    if pa.types.is_list(values.type):
        return pa.arange(0, len(values))
    return values.dictionary_encode("encode").indices


def _paired(left: pa.Array, right: pa.Array) -> pa.Array:
    return _codes(pc.add(pc.multiply(left, pa.scalar(len(left))), right))


def _written(value: Any) -> str | None:
    is_json = value is None or isinstance(value, (bool, list, tuple, dict))
    return parse_values.as_text(value) if is_json else str(value)


_PROBED = 1000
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


_SMALL = 500
"""No value on the way is larger, so that a whole column of them fits in memory."""
_OPERATORS = DEFAULT_OPERATORS | {ast.Add: operator.add, ast.Mult: operator.mul}
_GROWING = (ast.Pow, ast.LShift, ast.RShift)
_NUMBERS = {int, float, bool, Decimal, timedelta}
_parse_moment = lru_cache(maxsize=1 << 16)(datetime.strptime)


class ColumnEvaluator:
    """Maps each operation over whole columns, which is twenty times as fast as walking the tree
    for each row. Raises for a failure in any row, and for all that the Evaluator might refuse.
    """

    def __init__(self, inputs: Mapping[str, list[Any]], count: int) -> None:
        self._inputs, self._count = inputs, count

    def results(self, node: ast.AST) -> list[Any]:
        values = self._values(node)
        if any(map(callable, values)):
            raise InvalidExpression
        return values

    def _values(self, node: ast.AST | None) -> list[Any]:
        if not node or not any(getattr(n, "id", "") in self._inputs for n in ast.walk(node)):
            return _small([node and Evaluator().result("", node, {})]) * self._count
        if isinstance(node, ast.Name):
            return _small(self._inputs[node.id])
        return _small(list(self._mapped(node)))

    def _mapped(self, node: ast.AST) -> Iterable[Any]:
        of = self._values
        match node:
            case ast.Expr(value):
                return of(value)
            case ast.UnaryOp(sign, operand):
                return map(_OPERATORS[type(sign)], of(operand))
            case ast.BinOp(left, sign, right) | ast.Compare(left, [sign], [right]):
                sides = of(left), of(right)
                may_grow = isinstance(sign, ast.Mult | ast.Mod)
                if not isinstance(sign, _GROWING) and not (
                    may_grow and {*map(type, sides[0]), *map(type, sides[1])} - _NUMBERS
                ):
                    return map(_OPERATORS[type(sign)], *sides)
            case ast.IfExp(test, yes, no):
                return map(lambda test, yes, no: yes if test else no, of(test), of(yes), of(no))
            case ast.BoolOp(ast.Or(), [left, right]):
                return map(lambda left, right: left or right, of(left), of(right))
            case ast.Subscript(value, index):
                return map(operator.getitem, of(value), of(index))
            case ast.JoinedStr(parts):
                return map("".join, zip(*map(of, parts), strict=True))
            case ast.FormattedValue(value, _, spec):
                values, specs = of(value), of(spec or ast.Constant(""))
                if None not in values and not re.search(r"\d{3}", " ".join(set(specs))):
                    return map(format, values, specs)
            case ast.Attribute(owner, name):
                return _attributes(of(owner), name)
            case ast.Call(ast.Attribute(ast.Name("datetime"), "strptime"), [text, form], []):
                return map(_parse_moment, of(text), of(form))
            case ast.Call(ast.Name(name), given, []) if name != "sum":
                return map(FUNCTIONS[name], *map(of, given))
            case ast.Call(ast.Attribute(owner, name), given, []):
                owners, *arguments = map(of, [owner, *given])
                growth = map(_GROWTH[name], owners, *arguments) if name in _GROWTH else [0]
                if max(growth, default=0) <= _SMALL:
                    return map(operator.call, _attributes(owners, name), *arguments)
        raise InvalidExpression


def _attributes(owners: list[Any], name: str) -> Iterable[Any]:
    if not all(name in _ATTRIBUTES[kind] for kind in set(map(type, owners))):
        raise InvalidExpression
    return map(operator.attrgetter(name), owners)


def _small(values: list[Any]) -> list[Any]:
    kinds = set(map(type, values))
    if kinds <= {float, bool, date, datetime}:
        return values
    if kinds == {int}:
        size = len(str(max(map(abs, values))))
    else:
        size = max(map(len if kinds == {str} else _size, values))
    if size > _SMALL:
        raise InvalidExpression
    return values
