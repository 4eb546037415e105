"""Where written SQL is looked into, a string or a comment is not taken for code."""

import pytest

from lineage import Target, compile_project, load_project
from lineage.targets.sqlmesh import with_parted_braces


@pytest.mark.parametrize(
    ("sql", "parted"),
    [
        ("SELECT \"a{{b\", E'\\'{%'", "SELECT \"a{{b\", (E'\\'{' || E'%')"),
        ("AS $$ -- it's\nSELECT '{{' $$", "AS $$ -- it's\nSELECT ('{' || '{') $$"),
    ],
)
def test_only_strings_have_their_braces_parted(sql, parted):
    assert with_parted_braces(sql) == parted


@pytest.mark.parametrize("text", ["lambda calculus", "see lineage.toml"])
def test_a_default_is_declared_whatever_its_text_says(text):
    project = load_project({"t.sql": f"CREATE TABLE t (id int, note text DEFAULT '{text}');"})
    (script,) = compile_project(project, Target.SQL, "duckdb")
    assert f"DEFAULT ('{text}')" in script.content
