import pytest

from lineage import load_project
from lineage.compiler.dependencies import fingerprint


def fingerprint_of(value):
    script = f"CREATE TABLE t (a text); CREATE VIEW v AS SELECT {value} AS b FROM t;"
    project = load_project({"model.sql": script}, "duckdb")
    return fingerprint(project.tables["v"], project)


@pytest.mark.parametrize(
    ("one", "other", "is_same"),
    [
        ("CAST(a AS int)", "A::INT /* a comment */", True),
        ("CAST(a AS int)", "TRY_CAST(a AS int)", False),
        ("lag(a) OVER (ORDER BY a)", "lag(a IGNORE NULLS) OVER (ORDER BY a)", False),
    ],
)
def test_a_fingerprint_changes_with_the_meaning(one, other, is_same):
    assert (fingerprint_of(one) == fingerprint_of(other)) == is_same
