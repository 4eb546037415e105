"""`compute` columns: a Python expression, run by an evaluator that can reach nothing else."""

import re
from collections.abc import Sequence
from typing import Any

import pyarrow as pa
from simpleeval import InvalidExpression

from lineage.model import Column, LineageError, fault
from lineage.model.loading import Computed
from lineage.runtime.files import jsontext
from lineage.runtime.files.evaluator import FUNCTIONS, Evaluator
from lineage.runtime.files.unfit import Unfit


class Formula:
    def __init__(self, column: Column, source: Computed) -> None:
        self._column = column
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
        try:
            value = self._evaluator.result(self._code, self._tree, inputs)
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
            raise Unfit(reason, "correct the value, or the column's formula", index) from None

    def _refusal(self, reason: str) -> LineageError:
        return fault(
            f'cannot run the code of "{self._column.name}": {reason}',
            self._column.location,
            f"use its inputs, operators, methods of text and dates, and {', '.join(FUNCTIONS)}",
        )
