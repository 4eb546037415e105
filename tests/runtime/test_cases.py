"""Whole models, on both engines."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from lineage import load_project
from lineage.runtime.run import run
from tests.support import MODELS, shared


def test_medicare_gives_the_rows_of_its_own_sql(db):
    command = [sys.executable, shared("tools/check_case.py"), shared("cases/medicare"), "--db", db]
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    done = subprocess.run(command, capture_output=True, text=True, env=os.environ | {"PATH": path})
    assert done.returncode == 0, done.stdout


@pytest.mark.parametrize("example", ["claims", "climate"])
def test_an_example_has_one_account_on_both_engines(example, postgres, tmp_path):
    project = load_project(MODELS / example)
    here, there = run(project, tmp_path / "warehouse.duckdb"), run(project, postgres)
    assert here.accounts == there.accounts
    assert all(account.kept for account in here.accounts.values())
    assert not here.unclaimed
