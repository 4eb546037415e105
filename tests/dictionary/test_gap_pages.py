"""Pages mark what a gap touches."""

import pytest

from lineage.dictionary.page_context import ProjectFacts
from lineage.dictionary.standalone_site import build_site
from lineage.readers import load_project
from tests.dictionary.sites import body, text_of

MODEL = """CREATE TABLE raw (id int, ssn text);
CREATE TABLE erased (id int);
CREATE TABLE apart (id int);
CREATE TABLE pub AS SELECT id, ssn FROM raw;
DO $$ plpy.execute('DELETE FROM pub USING erased WHERE pub.id = erased.id') $$ LANGUAGE plpython3u;
CREATE VIEW report AS SELECT ssn FROM pub;
CREATE VIEW faulty AS SELECT nothing FROM raw;
"""


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("gaps")
    (folder / "m.sql").write_text(MODEL)
    build_site(ProjectFacts(load_project(folder / "m.sql", allow_gaps=True)), folder / "site")
    return folder / "site"


@pytest.mark.parametrize(
    ("folder", "words"),
    [
        ("tables/pub", "May change this table m.sql:5"),
        ("tables/erased", "May read it m.sql:5"),
        ("tables/pub/ssn", "May change this column m.sql:5"),
        ("tables/erased/id", "May read this column m.sql:5"),
        ("tables/report/ssn", "Upstream m.sql:5"),
        ("tables/faulty", "May change this table m.sql:7"),
    ],
)
def test_a_page_names_the_gap(built, folder, words):
    assert words in text_of(built, folder, "Gaps")


def test_only_what_no_gap_touches_is_called_unread(built):
    assert "a gap may read it" in text_of(built, "tables/erased/id", "Where it goes")
    assert "Nothing in the model reads it" in text_of(built, "tables/apart/id", "Where it goes")
    assert not body(built, "tables/apart/id").select("#gaps")


def test_the_overview_counts_them(built):
    assert "2 gaps" in body(built).select_one(".totals").text
    assert "m.sql:5" in text_of(built, "gaps", "Not followed")
    assert "m.sql:7" in text_of(built, "gaps", "Errors")


def test_an_answer_says_that_a_gap_lies_on_its_way(built):
    assert "may not be all" in text_of(built, "tables/report/ssn", "Where it comes from")
    assert "may not be all" not in text_of(built, "tables/raw/ssn", "Where it comes from")
    link = body(built, "tables/report/ssn").select_one("#gaps ~ dl a")["href"]
    assert "m.sql:5" in body(built, "gaps").find(id=link.partition("#")[2]).text


def test_no_page_shows_the_folders_of_models_that_lie_apart(tmp_path):
    names = ["/home/ann/work/a.sql", "/srv/bob/models/b.sql"]
    project = load_project({name: f"CREATE TABLE t{at} (a int)" for at, name in enumerate(names)})
    facts = ProjectFacts(project)
    assert [facts.place(one.location) for one in project.tables.values()] == ["a.sql:1", "b.sql:1"]


def test_the_trace_report_names_the_gap(cli, tmp_path):
    model = tmp_path / "m.sql"
    (tmp_path / "data").mkdir()
    (tmp_path / "data/raw.csv").write_text("id\n1\n")
    model.write_text("CREATE TABLE raw (id int); CREATE TABLE pub AS SELECT id FROM raw;")
    arguments = ("-m", model, "--db", tmp_path / "w.duckdb")
    cli("run", *arguments)
    unread = "DO $$ plpy.execute('UPDATE pub SET id = 2') $$ LANGUAGE plpython3u;"
    model.write_text(f"{model.read_text()}\n{unread}")
    report = cli("trace", "pub.id", "--where", "id = 1", *arguments, "--format", "html").stdout
    assert ("may be incomplete" in report, "m.sql:2" in report) == (True, True)
    assert "This is a superset" not in report
