"""Needs `npm install --prefix build/cube @cubejs-backend/schema-compiler`."""

import json
import os
import subprocess
from datetime import datetime

import pytest

from lineage import MetricRequest, plan_metrics, run
from tests.support import MODELS, ROOT, unavailable
from tests.targets.tools import HERE, execute, program

TEXT = "{{ 7 * 7 }} {% raw %} {CUBE} ${x} `tick` \\n \"double\" 'single'\nand é"
ODD_METRICS = {
    "metrics_version": 1,
    "metrics": {
        name: {"grain": "stock_level", "additivity": "additive", "description": TEXT, **given}
        for name, given in {
            "levels": {"agg": "count"},
            "most_pairs": {"agg": "max", "expr": "on_hand / 2"},
            "odd": {"agg": "count", "expr": "nullif(on_hand::text, '{{x}} ${y} `\\')"},
        }.items()
    },
}
QUESTIONS = {
    "mart_data_quality": (["quality_rows_failed", "quality_quarantine_rate"], ["entity", "rule"]),
    "mart_stock": (["stock_value", "reserved_share", "units_on_hand"], ["counted_week"]),
    "stock_level": (["levels", "most_pairs", "odd"], ["stock_date"]),
}


def plain(rows):
    days = ([v.date() if isinstance(v, datetime) else v for v in row] for row in rows)
    return sorted(days, key=repr)


@pytest.mark.opt_in
@pytest.mark.parametrize("engine", ["duckdb", "postgres"])
def test_cube_compiles_the_models_and_its_queries_give_our_metrics(stack, engine, tmp_path):
    modules = ROOT / "build/cube/node_modules"
    if not modules.exists():
        unavailable(__doc__)
    (tmp_path / "odd.yaml").write_text(json.dumps(ODD_METRICS))
    built = stack("cube", engine)
    built.compile([MODELS / "inventory", tmp_path / "odd.yaml"])
    run(built.project, built.ours)
    queries = [
        {
            "measures": [f"{cube}.{name}" for name in metrics],
            "dimensions": [f"{cube}.{name}" for name in dimensions],
        }
        for cube, (metrics, dimensions) in QUESTIONS.items()
    ]
    command = [program("node"), HERE / "cube.js", built.out / "model/cubes", json.dumps(queries)]
    # The newer planner is a native library, which npm does not hold.
    settings = {"NODE_PATH": str(modules), "CUBEJS_TESSERACT_SQL_PLANNER": "false"}
    printed = subprocess.check_output(command, env={**os.environ, **settings}, text=True)
    answer = json.loads(printed.splitlines()[-1])
    cubes = {cube["name"]: cube for cube in answer["cubes"]}
    assert cubes.keys() == QUESTIONS.keys()
    assert TEXT in [measure.get("description") for measure in cubes["stock_level"]["measures"]]
    for sql, question in zip(answer["sql"], QUESTIONS.values(), strict=True):
        ours = plan_metrics(built.project, MetricRequest(*question), engine).sql
        assert plain(execute(built.ours, sql)) == plain(execute(built.ours, ours)) != []
