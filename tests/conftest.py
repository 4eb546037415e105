"""For every test: the marks for platforms, the command line, and a throwaway PostgreSQL."""

import gc
import sys
import uuid

import pyarrow  # noqa: F401 (before `lineage run` imports it without numpy, which Spark needs)
import pytest
from click.testing import CliRunner

from lineage.cli import main
from tests.support import postgres_server

pytest.register_assert_rewrite("tests.transpile.inlined")

PLATFORMS = {"linux": sys.platform == "linux", "posix": sys.platform != "win32"}
"""`@pytest.mark.posix("it sends a signal")` skips a test on Windows, with that reason."""
SLOW = (
    "dictionary/test_browsing.py",
    "dictionary/test_explorer.py",
    "readers/entities/test_values.py",
    "runtime/bookkeeping/test_erasures.py",
    "runtime/bookkeeping/test_one_meaning_of_changed.py",
    "runtime/bookkeeping/test_outside_edits.py",
    "runtime/quality/test_latest.py",
    "runtime/quality/test_property.py",
    "runtime/quality/test_rejects.py",
    "runtime/test_cases.py",
    "runtime/test_faults.py",
    "runtime/test_older_duckdb_files.py",
    "runtime/test_released_databases.py",
    "sql/resolve/test_judge.py",
    "sql/test_nesting.py",
    "test_manual.py",
    "tracer/test_any_database.py",
    "tracer/test_lacking_rows.py",
    "tracer/test_random_models.py",
    "tracer/test_suppliers.py",
    "transpile/test_long_chains.py",
)
"""Whole files that have the mark `slow`. They keep `make test` within five minutes."""


def pytest_configure(config):
    for name in PLATFORMS:
        config.addinivalue_line("markers", f"{name}(reason): is skipped on other platforms")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if item.nodeid.removeprefix("tests/").startswith(SLOW):
            item.add_marker("slow")
        for mark in item.iter_markers():
            if not PLATFORMS.get(mark.name, True):
                item.add_marker(pytest.mark.skip(f"only on {mark.name}: {mark.args[0]}"))


@pytest.fixture(scope="session", autouse=True)
def collected_garbage():
    """A command keeps what it has read until its process ends, and here thousands share one."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(gc, "freeze", lambda: None)
        yield


@pytest.fixture(scope="session", autouse=True)
def own_cache_folder(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("LINEAGE_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture
def cli():
    """Run `lineage` in this process. The result has `exit_code`, `stdout` and `stderr`."""
    return lambda *args: CliRunner().invoke(main, list(map(str, args)), catch_exceptions=False)


@pytest.fixture(scope="session")
def postgres_port():
    with postgres_server() as port:
        yield port


@pytest.fixture(scope="session")
def new_postgres(postgres_port):
    """A function that creates an empty database and returns its URL."""
    import psycopg

    server = f"postgresql://postgres@127.0.0.1:{postgres_port}"

    def create():
        name = f"test_{uuid.uuid4().hex}"
        with psycopg.connect(f"{server}/postgres", autocommit=True) as admin:
            admin.execute(f"CREATE DATABASE {name}")
        return f"{server}/{name}"

    return create


@pytest.fixture
def postgres(new_postgres):
    """The URL of an empty database. It is dropped, as a thousand of them would fill a disk."""
    import psycopg

    url = new_postgres()
    yield url
    server, _, name = url.rpartition("/")
    with psycopg.connect(f"{server}/postgres", autocommit=True) as admin:
        admin.execute(f"DROP DATABASE IF EXISTS {name} WITH (FORCE)")


@pytest.fixture(params=["duckdb", "postgres"])
def db(request, tmp_path):
    """A value for `--db`, once for each engine."""
    if request.param == "postgres":
        return request.getfixturevalue("postgres")
    return str(tmp_path / "warehouse.duckdb")
