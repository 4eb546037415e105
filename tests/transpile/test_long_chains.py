"""Long chains of one operator run on every engine, with the value that Python computes."""

from decimal import Decimal

import pytest

import lineage
from tests.runtime.warehouse import ask

SIGNED = "".join(f" {'+-'[n % 3 == 0]} i * {n}" for n in range(1400))
CHAINS = {
    "integers": (" + ".join(["i"] * 2000), 6000),
    "numerics": (" + ".join(["coalesce(n, 0) * 2"] * 2000), Decimal(5000)),
    "floats": (" + ".join(["f"] * 2000), 1000.0),
    "differences": (" - ".join(["i"] * 2000), 3 - 1999 * 3),
    "both signs": (f"i{SIGNED}", eval(f"3{SIGNED}", {"i": 3})),
    "wider than its terms": ("i::bigint" + " + 2000000000" * 2000, 3 + 2000 * 2000000000),
    "changing type": ("i" + " + i" * 999 + " + n" * 1000, Decimal(4250)),
    "product": ("n" + " * -1" * 2001, Decimal("-1.25")),
    "text": ("t" + " || i || t" * 1000, "x" + "3x" * 1000),
    "bracketed": ("(" * 700 + "i" + " + i)" * 700, 2103),
}


@pytest.mark.parametrize("chain", CHAINS)
def test_a_long_chain_runs(db, tmp_path, chain):
    expression, value = CHAINS[chain]
    (tmp_path / "terms.csv").write_text("i,n,f,t\n3,1.25,0.5,x\n")
    script = f"""
        CREATE TABLE terms (i int, n numeric(9, 2), f float, t text);
        CREATE VIEW chained AS SELECT {expression} AS value FROM terms;"""
    project = lineage.load_project({"model.sql": script})
    lineage.run(project, db, tmp_path)
    assert ask(db, "SELECT value FROM chained") == [(value,)]
    if chain == "integers":
        assert [r.record for r in lineage.trace(project, "chained.value", "true", db).records] == [
            2
        ]
