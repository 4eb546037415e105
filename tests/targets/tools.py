"""The other tools, and a warehouse whose rows can be compared with those of a run."""

import json
import os
import shutil
import subprocess
import sys
from collections import Counter
from contextlib import closing
from pathlib import Path
from urllib.parse import urlsplit

import duckdb
import psycopg

from lineage import compile_project, load_project, run
from lineage.targets.write_artifacts import write_artifacts
from lineage.transpile.quoting import quoted_name
from tests.support import MODELS, ROOT, unavailable

HERE = Path(__file__).parent
AWKWARD = HERE / "awkward"
INVENTORY = ROOT / "tests/readers/entities/cases/inventory"
EXAMPLES = [MODELS / "claims", MODELS / "climate", MODELS / "inventory"]
QUIET = {"DO_NOT_TRACK": "1", "SQLMESH__DISABLE_ANONYMIZED_ANALYTICS": "true", "NO_COLOR": "1"}
CLOCKS = {"recorded_at", "run_id", "_ingested_at", "first_seen", "last_seen", "raw"}
"""Columns that may hold the time of a run."""


def program(name):
    folders = (ROOT / ".venv-tools/bin", ROOT / ".venv-sqlmesh/bin", os.environ["PATH"])
    found = shutil.which(name, path=os.pathsep.join(map(str, folders)))
    return found or unavailable(f"{name} is not installed; `make test-all` installs it")


def execute(db, script):
    """The rows of the last statement."""
    if "://" not in str(db):
        with closing(duckdb.connect(str(db))) as connection:
            return connection.execute(script).fetchall()
    with psycopg.connect(db, autocommit=True) as connection:
        cursor = connection.execute(script)
        while cursor.nextset():
            pass
        return cursor.fetchall() if cursor.description else []


def rows(db, table):
    """Times of runs count only as there or not."""
    values = [
        f"{quoted_name(name)} IS NULL"
        if name in CLOCKS or name.endswith(("resolved_at", "evaluated_at"))
        else quoted_name(name)
        for name in table.by_name
    ]
    query = f"SELECT {', '.join(values)} FROM {quoted_name(table.schema, table.relation)}"
    return Counter(tuple(map(_hashable, row)) for row in execute(db, query))


def _hashable(value):
    return json.dumps(value, default=str) if isinstance(value, (list, dict)) else value


def differences(project, ours, theirs):
    """For each table that differs: the rows that only we have, and those that only they have."""
    found = {}
    for table in project.tables.values():
        wanted, got = rows(ours, table), rows(theirs, table)
        if wanted != got:
            found[table.name] = (list(wanted - got)[:3], list(got - wanted)[:3])
    return found


def outline(project):
    """Each table with its columns, keys and edges."""
    return {
        name: (
            [(c.name, c.description.strip(), set(c.reads)) for c in table.columns],
            set(table.row_reads),
            table.description.strip(),
            table.primary_key,
            {(key.columns, key.table, key.referenced) for key in table.foreign_keys},
        )
        for name, table in project.tables.items()
    }


class Stack:
    """One model, built by a run in `ours` and by another tool in `theirs`."""

    def __init__(self, target, folder, databases=None):
        self.target, self.folder, self.out = target, folder, folder / target
        self.ours, self.theirs = databases or (folder / "ours.duckdb", folder / "theirs.duckdb")
        self.dialect = "postgres" if databases else "duckdb"

    def compile(self, model):
        self.project = load_project(model)
        artifacts = compile_project(self.project, self.target, self.dialect)
        write_artifacts(artifacts, self.target, self.out)

    def prepare(self, model, data=None):
        """Compile, build everything with a run, and load only Bronze for the other tool."""
        self.compile(model)
        run(self.project, self.ours, data)
        run(self.project, self.theirs, data, tables=self.loaded)

    @property
    def loaded(self):
        return [name for name, table in self.project.tables.items() if table.loading]

    def call(self, name, *arguments, succeeds=True):
        url = urlsplit(str(self.theirs))
        settings = {
            **os.environ,
            **QUIET,
            "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
            "SQLMESH_HOME": str(self.folder / "home"),
            "MAX_FORK_WORKERS": "1",
            "LINEAGE_DB": str(self.theirs),
            "PGHOST": "127.0.0.1",
            "PGPORT": str(url.port),
            "PGDATABASE": url.path[1:],
            "PGUSER": "postgres",
        }
        command = [program(name), *map(str, arguments)]
        done = subprocess.run(command, cwd=self.out, env=settings, capture_output=True, text=True)
        output = done.stdout + done.stderr
        assert (done.returncode == 0) == succeeds, output[-6000:]
        return output

    def differences(self):
        return differences(self.project, self.ours, self.theirs)


def inventory(old="", new=""):
    """The texts of the inventory case, with one change."""
    texts = {path.name: path.read_text() for path in (INVENTORY / "specs").iterdir()}
    assert any(old in text for text in texts.values())
    return {name: text.replace(old, new) for name, text in texts.items()}


def deliver(folder, name, *lines):
    """Add a file to the inventory case's data in `folder`."""
    header = (INVENTORY / "data/wms__stock_levels.csv").read_text().partition("\n")[0]
    (folder / "wms__stock_levels").mkdir(exist_ok=True)
    (folder / "wms__stock_levels" / name).write_text("\n".join((header, *lines, "")))
