"""The floating-point numbers of SAS and of spreadsheets, as the text that their users see."""

from decimal import Decimal

import pyarrow as pa
import pyarrow.compute as pc

from lineage.ingest.value_shapes import each_distinct
from lineage.model import DataType

_NOISY = r"e|\.\d*(0{6}|9{6})\d{1,3}$"


def number_texts(values: pa.Array, wanted: DataType | None) -> pa.Array:
    """Without an exponent. Only a float keeps the noise of binary arithmetic.

    >>> number_texts(pa.array([1.0, 1e12, 0.1 + 0.2, 1 / 3, 1e-7]), None).to_pylist()
    ['1', '1000000000000', '0.3', '0.3333333333333333', '0.0000001']
    """
    is_whole = pc.and_(pc.equal(pc.floor(values), values), pc.less(pc.abs(values), 2.0**53))
    wholes = pc.if_else(is_whole, values, 0).cast(pa.int64()).cast(pa.string())
    if not is_whole.false_count:
        return wholes
    texts = pc.if_else(is_whole, wholes, values.cast(pa.string()))
    if wanted and wanted.is_float:
        return texts
    odd = pc.match_substring_regex(texts, _NOISY).fill_null(False)
    return pc.replace_with_mask(texts, odd, each_distinct(_plain, values.filter(odd), pa.string()))


def _plain(number: float) -> str:
    rounded = Decimal(f"{number:.15g}")
    is_noise = len(rounded.as_tuple().digits) < 13 and not number.is_integer()
    return f"{rounded if is_noise else Decimal(repr(number)).normalize():f}"


def clock_text(seconds: float) -> str:
    """A time of day, or a duration that may be longer.

    >>> clock_text(90061.5)
    '25:01:01.5'
    """
    minutes, micros = divmod(round(abs(seconds) * 1e6), 60_000_000)
    rest = f"{micros / 1e6:09.6f}".rstrip("0").rstrip(".")
    return f"{'-' * (seconds < 0)}{minutes // 60:02}:{minutes % 60:02}:{rest}"
