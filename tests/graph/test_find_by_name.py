import subprocess
import sys

import pytest

from lineage import LineageError, load_project
from lineage.graph import find_column, find_table

MODEL = """
CREATE TABLE people (dob date, sex text, "Code" text, code text, "Straße" text);
CREATE TABLE clean.people (dob date, race text);
CREATE TABLE clean.visits (dob date, cost int, "a.b" int);
"""


@pytest.fixture(scope="module")
def project():
    return load_project({"model.sql": MODEL})


@pytest.mark.parametrize(
    ("typed", "expected"),
    [
        ("cost", "clean.visits cost"),
        ("VISITS.Dob", "clean.visits dob"),
        ("clean.people.dob", "clean.people dob"),
        ("people.dob", "people dob"),
        ("public.people.dob", "people dob"),
        ("people.race", "clean.people race"),
        ('people."Code"', "people Code"),
        ("code", "people code"),
        ("straße", "people Straße"),
        ('"a.b"', "clean.visits a.b"),
    ],
)
def test_finds(project, typed, expected):
    table, column = find_column(project, typed)
    assert f"{table.name} {column.name}" == expected


@pytest.mark.parametrize(
    ("typed", "said"),
    [
        ("dob", ["any of 3 columns", "clean.people.dob", "clean.visits.dob"]),
        ("cots", ['did you mean "clean.visits.cost"']),
        ("vists.dob", ['did you mean "clean.visits.dob"']),
        ("ost", ["there is no column"]),
        ("visits", ["is a table", "clean.visits.cost"]),
        ("", ["there is no column"]),
    ],
)
def test_refuses(project, typed, said):
    with pytest.raises(LineageError) as raised:
        find_column(project, typed)
    assert all(words in str(raised.value) for words in said)


def test_finds_tables(project):
    assert find_table(project, "Visits").name == "clean.visits"
    with pytest.raises(LineageError, match=r"clean\.visits"):
        find_table(project, "vists")


def test_needs_no_networkx():
    code = "import sys, lineage.graph; sys.exit('networkx' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
