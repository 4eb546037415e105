"""Names, descriptions and data that try to be more than text, as the real tools read them."""

import json

import pytest

from lineage import load_project, run
from tests import hostile
from tests.targets.tools import differences, outline

pytestmark = [pytest.mark.opt_in, pytest.mark.parametrize("engine", ["duckdb", "postgres"])]

TABLE = "../$(touch x) ${y} `z` @macro {{ 1 }} %s"
"""As hostile as dbt and SQLMesh allow."""
CASES = """
CREATE TABLE "Case" ("ID" int PRIMARY KEY, id int NOT NULL);
INSERT INTO "Case" SELECT id, -id FROM notes;
CREATE VIEW "CASE" AS SELECT id AS "Id", "ID" FROM "Case";
CREATE VIEW "Other"."Case" AS SELECT id FROM "Case";
CREATE VIEW other."Case" AS SELECT "Id" FROM "CASE";
COMMENT ON COLUMN "Case"."ID" IS 'Upper';
COMMENT ON COLUMN "Case".id IS 'Lower';
"""


def model(folder, engine, *replacements):
    """Only PostgreSQL can hold names that differ only in case."""
    [script] = hostile.write_model(folder / "model").glob("*.sql")
    text = hostile.SQL + CASES * (engine == "postgres")
    for old, new in replacements:
        text = text.replace(hostile.quoted(old), hostile.quoted(new))
    script.write_text(text, encoding="utf-8", newline="")
    return script.parent


def test_dbt(stack, engine, tmp_path):
    built = stack("dbt", engine)
    built.prepare(model(tmp_path, engine, (hostile.TABLE, TABLE), ("CASE", "a"), ("Other", "b")))
    built.call("dbt", "build")
    assert built.differences() == {}
    built.call("dbt", "docs", "generate", "--no-compile")
    again = load_project(built.out / "target/manifest.json")
    assert outline(again) == outline(built.project)
    assert not list(tmp_path.rglob("x"))


def test_sqlmesh(stack, engine, tmp_path):
    built = stack("sqlmesh", engine)
    [broken_jinja] = (text for text in hostile.TEXTS if "{%" in text)
    built.prepare(model(tmp_path, engine, (hostile.TABLE, TABLE), (broken_jinja, "{{ 6 * 7 }}")))
    built.call("sqlmesh", "plan", "--auto-apply")
    assert built.differences() == {}
    assert not list(tmp_path.rglob("x"))


def test_cwl(stack, engine, tmp_path):
    built = stack("cwl", engine)
    built.compile(model(tmp_path, engine))
    run(built.project, built.ours)
    given = ["--database", built.theirs] if engine == "postgres" else []
    built.call("cwltool", "--no-container", "--outdir", "result", "workflow.cwl", *given)
    theirs = built.theirs if given else built.out / "result/warehouse.duckdb"
    assert differences(built.project, built.ours, theirs) == {}
    packed = json.loads(built.call("cwltool", "--quiet", "--pack", "workflow.cwl"))
    assert hostile.ALL in [
        step.get("doc") for one in packed["$graph"] for step in one.get("steps", ())
    ]
