"""SQLMesh's own model files. tests/tracer/test_built_by_tools.py has the real tool build some."""

import pytest

from lineage import load_project

SEED = "MODEL (name s.seed, kind SEED (path 'a.csv'), columns (id INT, day DATE), grain id);"
DAILY = """-- One row a day.
MODEL (
  name s.daily,
  kind INCREMENTAL_BY_TIME_RANGE (time_column day),
  start '2020-01-02',
  grain (id, day),
);
SELECT id, day,
  id / 2 AS half, 'me@home' AS mail  -- @here is no macro
FROM s.seed WHERE day BETWEEN @start_ds AND @end_date AND id > @floor
"""


def test_a_project(tmp_path):
    files = {
        "config.yaml": "model_defaults:\n  dialect: duckdb",
        "models/seed.sql": SEED,
        "models/daily.sql": DAILY,
        "models/s/inner.sql": "MODEL (kind EMBEDDED, dialect postgres); SELECT half FROM s.daily",
        "audits/a.sql": "AUDIT (name a); SELECT * FROM @this_model",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    project = load_project(tmp_path, vars={"floor": 1})
    assert {n: (t.kind, t.dialect, t.grain_columns) for n, t in project.tables.items()} == {
        "s.seed": ("table", "duckdb", ("id",)),
        "s.daily": ("table", "duckdb", ("id", "day")),
        "s.inner": ("ephemeral", "postgres", ()),
    }
    daily = project.tables["s.daily"]
    assert (daily.by_name["half"].location.line, project.gaps) == (9, ())
    assert "'me@home'" in daily.query.sql()
    assert "BETWEEN '2020-01-02' AND CAST('9999-12-31' AS DATE) AND id > 1" in daily.query.sql()


@pytest.mark.parametrize(
    "model",
    [
        "); SELECT @IF(true, id, 0) AS id FROM s.seed",  # to DuckDB, @ is abs()
        "); SELECT @id AS id FROM s.seed",
        "); @whole_query()",
        ", kind SCD_TYPE_2_BY_TIME (unique_key id)); SELECT id FROM s.seed",
    ],
)
def test_what_is_not_followed_is_a_gap(model):
    files = {"seed.sql": SEED, "t.sql": f"MODEL (name s.t{model}"}
    assert [gap.writes for gap in load_project(files, "duckdb", True).gaps] == [("s.t",)]
