"""The trace command of a static page works as it is copied, and holds no secret."""

import html
import json
import re
import shlex
from os.path import expandvars

import pytest

from lineage.dictionary.trace_command import trace_options
from lineage.readers.settings import Settings

SQL = """
CREATE TABLE raw (id int, "Day" date, amount float8);
CREATE VIEW ${name} AS SELECT "Day", sum(amount) AS total FROM raw GROUP BY "Day", id / 9;
CREATE TABLE loose AS SELECT amount, '${api_token}' = '' AS is_open FROM raw;
"""


def test_it_works_as_copied(cli, db, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("API_TOKEN", "hunter2")
    (tmp_path / "my sql/data").mkdir(parents=True)
    (tmp_path / "my sql/m.sql").write_text(SQL)
    (tmp_path / "my sql/old.sql").write_text("CREATE TABLE raw (other int);")
    (tmp_path / "my sql/data/raw.csv").write_text("id,Day,amount\n1,,0.1\n2,,0.1\n")
    given = ["-m", tmp_path / "my sql", "--db", db, "--exclude", "old.sql"]
    given += ["--var", "name=days", "--var", "api_token=hunter2"]
    assert cli("run", *given).exit_code == 0
    assert cli("build", *given, "--out", "site").exit_code == 0
    for cell, value in {"raw/amount": "0.1", "days/total": "0.2", "loose/amount": "0.1"}.items():
        page = (tmp_path / f"site/dictionary/tables/{cell}/index.html").read_text()
        assert "hunter2" not in page
        assert tmp_path.name not in page
        copied = html.unescape(re.search(r"<code>lineage (trace .*?)</code>", page)[1])
        done = cli(*shlex.split(expandvars(copied)), "--format", "json")
        assert done.exit_code == 0, done.stderr
        assert json.loads(done.stdout)["value"] == value


@pytest.mark.parametrize(
    ("url", "shown"),
    [
        ("postgresql://me:hunter2@db:5432/w", "postgresql://me@db:5432/w"),
        ("postgresql://me:hun%40ter:2@db/w?user=a@b", "postgresql://me@db/w?user=a@b"),
        ("postgresql://db/w?password=hunter2&sslmode=require", "postgresql://db/w?sslmode=require"),
        ("postgresql://db/w?user=me&sslpassword=a&password=b", "postgresql://db/w?user=me"),
        ("postgresql://db:5432/w", "postgresql://db:5432/w"),
    ],
)
def test_a_url_loses_its_password(url, shown, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    words = shlex.split(trace_options(Settings((url,)), url, is_published=False))
    assert words == ["-m", shown, "--db", shown]


@pytest.mark.parametrize(
    ("url", "is_shown"),
    [
        ("postgresql://me@127.0.0.1:5432/w?sslmode=require", True),
        ("postgresql:///w?host=/run/postgresql", True),
        ("postgresql://me@db.internal/w", False),
        ("postgresql://localhost.internal/w", False),
        ("postgresql://localhost:1,db.internal:2/w", False),
        ("postgresql:///w?user=me&host=db.internal", False),
    ],
)
def test_a_published_page_names_no_other_machine(url, is_shown, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shown = url if is_shown else "$LINEAGE_DB"
    assert shlex.split(trace_options(Settings((url,)), url)) == ["-m", shown, "--db", shown]


def test_what_the_settings_file_says_is_not_repeated(tmp_path, monkeypatch, cli):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "lineage.toml").write_text('models = ["m.sql"]\ndialect = "duckdb"\n')
    (tmp_path / "m.sql").write_text("CREATE TABLE t (a int PRIMARY KEY);")
    assert cli("build", "--out", "site").exit_code == 0
    page = html.unescape((tmp_path / "site/dictionary/tables/t/a/index.html").read_text())
    assert """<code>lineage trace t.a --where "a = '...'"</code>""" in page
