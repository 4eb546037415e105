"""Values that are alike, so that Python reads one of each group and Arrow does the rest.

`12,50` and `73,99` have one shape: they differ only in their digits. A column of a million numbers
or dates has a few shapes.
"""

from collections.abc import Callable, Mapping, Sequence
from itertools import zip_longest
from typing import Any, TypeVar

import pyarrow as pa
import pyarrow.compute as pc

from lineage.ingest.text_records import BadValue

_Result = TypeVar("_Result")
_ONES = bytes.maketrans(b"0123456789", b"1" * 10)


class Groups:
    """The rows with equal keys, in the order in which they first appear. NULL is in no group."""

    def __init__(self, keys: pa.Array) -> None:
        encoded = keys.dictionary_encode()
        self.keys, self.of_rows = encoded.dictionary, encoded.indices
        self.firsts = pc.index_in(pa.arange(0, len(self.keys)).cast(pa.int32()), self.of_rows)

    def map(self, read: Callable[[Any], _Result], values: pa.Array) -> list[_Result]:
        """Read the first value of each group. A BadValue gets that value's place."""
        results = []
        try:
            for value in values.take(self.firsts).to_pylist():
                results.append(read(value))
        except BadValue as bad:
            bad.index = self.firsts[len(results)].as_py()
            raise
        return results

    def spread(self, results: Sequence[Any], kind: pa.DataType | None = None) -> pa.Array:
        """For each row, the result of its group."""
        return pa.array(results, kind).take(self.of_rows)


def each_distinct(read: Callable[[Any], Any], values: pa.Array, kind: pa.DataType) -> pa.Array:
    groups = Groups(values)
    return groups.spread(groups.map(read, values), kind)


def translated(texts: pa.Array, table: bytes) -> pa.Array:
    """With ASCII characters exchanged, as `bytes.translate` does it."""
    *others, data = texts.buffers()
    buffers = [*others, pa.py_buffer(data.to_pybytes().translate(table))]
    return pa.Array.from_buffers(texts.type, len(texts), buffers, offset=texts.offset)


class Shapes(Groups):
    """Of texts that are neither NULL nor empty. A leading zero makes another shape."""

    def __init__(self, texts: pa.Array) -> None:
        self._texts = texts = pa.concat_arrays([texts])  # its buffers then hold nothing else
        _, offsets, data = texts.buffers()
        self._starts = pa.Array.from_buffers(pa.int32(), len(texts), [None, offsets])
        self._bytes = pa.Array.from_buffers(pa.uint8(), len(data), [None, data])
        shapes = translated(texts, _ONES).dictionary_encode()
        first_digits = pc.max_element_wise(pc.find_substring(shapes.dictionary, "1"), 0)
        is_zero = pc.equal(self._at(first_digits.take(shapes.indices)), ord("0"))
        super().__init__(pc.if_else(is_zero, pc.bit_wise_not(shapes.indices), shapes.indices))
        self.examples: list[str] = texts.take(self.firsts).to_pylist()

    def _at(self, places: pa.Array | pa.Scalar) -> pa.Array:
        return self._bytes.take(pc.add(self._starts, places))

    def by_row(self, numbers: Sequence[int], kind: pa.DataType) -> pa.Array | pa.Scalar:
        """As `spread`, but a number that all shapes share costs nothing."""
        return self.spread(numbers, kind) if len(set(numbers)) > 1 else pa.scalar(numbers[0], kind)

    def number(self, weights: Sequence[Mapping[int, int]]) -> pa.Array | pa.Scalar:
        """The number in each text, given for each shape the weight of the digit at each byte."""
        total = pa.scalar(0, pa.int32())
        for digit in zip_longest(*(each.items() for each in weights), fillvalue=(0, 0)):
            places, factors = (self.by_row(part, pa.int32()) for part in zip(*digit, strict=True))
            digits = pc.bit_wise_and(self._at(places), pa.scalar(0xF, pa.uint8()))
            total = pc.add(total, pc.multiply(digits, factors))
        return total

    def covered(self, masks: pa.Array) -> pa.Array:
        """Each text with the bits set that its mask has, which is as long as it."""
        bits = pa.Array.from_buffers(pa.uint8(), len(self._bytes), [None, masks.buffers()[2]])
        buffers = [None, self._texts.buffers()[1], pc.bit_wise_or(self._bytes, bits).buffers()[1]]
        return pa.Array.from_buffers(pa.binary(), len(self._texts), buffers)
