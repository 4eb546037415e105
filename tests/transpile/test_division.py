"""DuckDB's quotients have PostgreSQL's digits where a float's guess or a rounding is closest."""

import os
import random
from decimal import Decimal

import pytest

RANDOM_VALUES = int(os.environ.get("LINEAGE_RANDOM_OPERANDS", "6"))


def operands(digits, scale):
    """Around each power of ten, and powers of two, whose quotients end in an exact half."""
    pick = random.Random(digits)
    found = {10**n + step for n in range(digits + 1) for step in (-1, 0, 1)}
    found |= {2**n for n in (1, 17, 25, 29, 33, 43, 53, 63)} | {3, 7, 5 * 10 ** (digits - 1)}
    found |= {pick.randrange(10 ** pick.randint(1, digits)) for _ in range(RANDOM_VALUES)}
    return [f"{Decimal(f'{n}e-{scale}'):f}" for n in sorted(found) if n < 10**digits]


def rows(digits, scale):
    texts = operands(digits, scale)
    signed = ", ".join(f"('{'-' * (n % 3 == 2)}{text}')" for n, text in enumerate(texts))
    return f"(SELECT x::numeric({digits}, {scale}) AS x FROM (VALUES {signed}) AS given (x))"


@pytest.mark.parametrize(
    ("above", "below"),
    [
        ((13, 0), (13, 0)),
        ((13, 8), (13, 0)),
        ((9, 0), (13, 8)),
        ((13, 2), (13, 3)),
        ((18, 2), (18, 0)),
        ((20, 10), (16, 6)),
        pytest.param((36, 18), (36, 0), marks=pytest.mark.slow),
    ],
)
def test_boundary_values(judge, above, below):
    # The product brings more of the quotient's last digits into the 20 places that a column has.
    query = f"""
        SELECT round(a.x / b.x, 20),
            CASE WHEN abs(a.x / b.x) < 1 THEN round(a.x / b.x * 1e12, 20) END
        FROM {rows(*above)} AS a, {rows(*below)} AS b WHERE b.x <> 0 ORDER BY a.x, b.x"""
    assert judge.query_faults(query) == []
