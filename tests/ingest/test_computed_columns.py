"""A formula's work is bounded before it is done."""

import tracemalloc

import pytest
from simpleeval import InvalidExpression

from lineage.ingest.computed_columns import ColumnEvaluator, Evaluator
from lineage.model import LineageError
from lineage.model.loading import Computed
from tests.ingest.reading_support import column, rows, table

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


@pytest.mark.parametrize("code", TOO_MUCH)
def test_a_column_is_refused_as_a_value_is(code):
    tree = Evaluator().parse(code.replace("10**9", "n").replace("30000", "n"))
    with pytest.raises(InvalidExpression):
        ColumnEvaluator({"x": ["12"], "n": [10**9]}, 1).results(tree)


@pytest.mark.parametrize(
    "code",
    [
        "round(n * 1.8 + 32, 1) if n > 2 else -n % 2",
        "x[:2].upper().zfill(4) + f'{n:.1f}' or 'none'",
        "datetime.strptime(x, '%Y%m%d').date().year in (2020, 2021)",
        "fips_dict.get(x, 0) + len(x.split('0'))",
    ],
)
def test_a_column_gives_what_its_values_give(code):
    columns = {"x": ["20200229", "19410302"], "n": [2.675, 1]}
    found = ColumnEvaluator(columns, 2).results(Evaluator().parse(code))
    assert found == [result(code, x=x, n=n) for x, n in zip(*columns.values(), strict=True)]


@pytest.mark.parametrize("code", ["(x - 32) * 5 / 9", "1 / x + 2 ** 2", "7 / 2 * x", "x * 1e308"])
def test_arithmetic_on_floats_gives_what_python_gives(tmp_path, code):
    source = Computed(code.replace("x", "{1}"), parameters=("x",))
    model = table([column("x", "float"), column("n"), column("y", "float", source)])
    found = rows(tmp_path, "x,n\n0.1,a\n-98.6,b\n,c\n", model)
    assert [row[2] for row in found] == [result(code, x=0.1), result(code, x=-98.6), None]


def test_a_division_by_zero_names_its_line(tmp_path):
    source = Computed("1 / {1}", parameters=("x",))
    with pytest.raises(LineageError, match=r"t.csv:3: .*ZeroDivisionError"):
        rows(tmp_path, "x\n2\n0\n", table([column("x", "float"), column("y", "float", source)]))
