"""A formula's work is bounded before it is done."""

import tracemalloc

import pytest
from simpleeval import InvalidExpression

from lineage.ingest.computed_columns import Evaluator

TOO_MUCH = [
    "x.ljust(10**9)",
    "max([10**9], key=x.zfill)",
    "('a' * 30000).replace('a', 'b' * 30000)",
    "('a' * 30000).join(['b'] * 30000)",
    "[[0] * 30000] * 30000",
    "[x * 9999 for _ in [0] * 9999]",
    "sum([[0]] * 30000, [])",
    "4000000 ** 4000000",
    "(10**900 * 10**900)",
    "round(1, -10**9)",
    "int(Decimal('1e999999999'))",
    "'%999999999d' % 1",
    "'%*d' % (10**9, 1)",
    "b'%999999999d' % 1",
    "f'{1:999999999}'",
    "f'{1.5:.{10**9}f}'",
]
ORDINARY = [
    "x.zfill(5).replace('0', '-') + '-'.join([x] * 2)",
    "'20200101%s %03d' % (x, 2**5 % 7)",
    "'%s%% (of 2000000)' % x",
    "sum([1, 2], int(x))",
    "f'{int(x) / 8:.2f} {x}'",
    "round(sum([float(part) for part in x]) * 1.5, 1)",
    "len(long.upper().replace('A', 'bb'))",
]


def result(code, **inputs):
    evaluator = Evaluator()
    return evaluator.result(code, evaluator.parse(code), inputs)


@pytest.mark.parametrize("code", TOO_MUCH)
def test_refused_in_little_memory(code):
    tracemalloc.start()
    try:
        with pytest.raises(InvalidExpression):
            result(code, x="12")
        assert tracemalloc.get_traced_memory()[1] < 10_000_000
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("code", ORDINARY)
def test_gives_what_python_gives(code):
    inputs = {"x": "12", "long": "a" * 2_000_000}
    assert result(code, **inputs) == eval(code, inputs.copy())
