"""What Marquez, DataHub and OpenMetadata need of an event before they keep it."""

import json
from uuid import UUID

import pytest

COPY = "CREATE TABLE t (a int); CREATE VIEW s.v AS SELECT a FROM t"


@pytest.fixture
def export(cli, tmp_path):
    def run(sql, *options):
        (tmp_path / "m.sql").write_text(sql)
        result = cli("graph", "-m", tmp_path / "m.sql", "--format", "openlineage", *options)
        assert result.exit_code == 0, result.stderr
        return json.loads(result.stdout.splitlines()[-1]), result.stderr

    return run


def test_a_definition_is_a_complete_run_of_a_named_engine(export):
    first, again, other = (export(sql)[0] for sql in (COPY, COPY, f"{COPY} WHERE a > 0"))
    assert (first["eventType"], first["schemaURL"].rpartition("/")[2]) == ("COMPLETE", "RunEvent")
    assert first["run"]["facets"]["processing_engine"]["name"] == "lineage"
    assert UUID(first["run"]["runId"]) == UUID(again["run"]["runId"]) != UUID(other["run"]["runId"])


@pytest.mark.parametrize(
    ("sql", "options", "names"),
    [
        (COPY, "--database dw", "default dw.public.t dw.s.v"),
        (COPY, "--namespace postgresql://me:pw@h/dw?x=1", "postgres://h:5432 dw.public.t dw.s.v"),
        (COPY, "--namespace postgres://h:1/x --database dw", "postgres://h:1 dw.public.t dw.s.v"),
        (COPY, "--dialect duckdb --database dw", "default dw.main.t dw.s.v"),
        (COPY, "--namespace hive://h:1", "hive://h:1 default.t s.v"),
        (
            "CREATE VIEW mart.s.v AS SELECT a FROM raw.s.t",
            "--database dw",
            "default raw.s.t mart.s.v",
        ),
        ("CREATE VIEW us.s.t AS SELECT a FROM eu.s.t", "", "default eu.s.t us.s.t"),
        (
            "USE DATABASE dw; CREATE VIEW s.v AS SELECT a FROM s.t",
            "--dialect snowflake --namespace snowflake://org-account",
            "snowflake://org-account dw.s.t dw.s.v",
        ),
        (
            "CREATE VIEW `p.d.v` AS SELECT a FROM `q.d.t`",
            "--dialect bigquery --namespace bigquery",
            "bigquery q.d.t p.d.v",
        ),
        (
            "CREATE VIEW s.v AS SELECT a FROM 's3://box/in/a.csv?s3_session_token=x'",
            "--dialect duckdb --database dw",
            "s3://box in/a.csv dw.s.v",
        ),
    ],
)
def test_datasets_have_their_standard_names(export, sql, options, names):
    event, messages = export(sql, *options.split())
    (source,), (target,) = event["inputs"], event["outputs"]
    assert [source["namespace"], source["name"], target["name"]] == names.split()
    (field,) = target["facets"]["columnLineage"]["fields"]["a"]["inputFields"]
    assert (field["namespace"], field["name"]) == (source["namespace"], source["name"])
    assert field["field"] in [one["name"] for one in source["facets"]["schema"]["fields"]]
    assert "--database" not in messages


def test_an_unknown_database_is_left_out_with_a_warning(export):
    event, messages = export(COPY)
    assert event["inputs"][0]["name"] == "public.t"
    assert "name it with --database" in messages
