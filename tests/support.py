"""What tests and benchmarks need from the machine."""

import json
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path
from textwrap import dedent
from unittest.mock import patch

import pytest

ROOT = Path(__file__).parent.parent
MODELS = ROOT / "models"
IS_WINDOWS = sys.platform == "win32"
SERVER_USER = "postgres" if not IS_WINDOWS and os.geteuid() == 0 else None
"""The servers refuse to run as root."""
NOT_INSTALLED = os.environ.get("NOT_INSTALLED", "").split(",")
"""What a CI job leaves out on purpose, such as `PostgreSQL,Chromium`."""


def unavailable(reason):
    """Skip a test whose server or browser is missing. In CI, fail it.

    `reason` starts with the name of what is missing, which NOT_INSTALLED may list.
    """
    is_fault = os.environ.get("CI") and reason.split()[0] not in NOT_INSTALLED
    (pytest.fail if is_fault else pytest.skip)(reason)


def shared(path):
    """A path beside the checkout, for tests of files that belong to Dorieh or OpenLineage."""
    found = ROOT.parent / "shared" / path
    if not found.exists():
        pytest.skip(f"../shared/{path} is not there")
    return found


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@contextmanager
def full_disk(room=0):
    """No file of this process may grow beyond `room` bytes."""
    resource = pytest.importorskip("resource", reason="Windows cannot limit the size of files")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, limits[1]))
    try:
        with patch.object(sys, "dont_write_bytecode", True):  # an import would leave half a file
            yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


def postgres_program(name):
    found = [*Path("/usr/lib/postgresql").glob(f"*/bin/{name}"), shutil.which(name)]
    if not found[0] or "PostgreSQL" in NOT_INSTALLED:  # a runner may have its own, without hll
        unavailable("PostgreSQL is not installed (Debian: postgresql and postgresql-15-hll)")
    return found[0]


@contextmanager
def postgres_server():
    """Run an empty PostgreSQL on loopback, and yield its port."""
    initdb, pg_ctl = postgres_program("initdb"), postgres_program("pg_ctl")
    port = free_port()
    with tempfile.TemporaryDirectory(prefix="lineage-postgres-") as folder:
        if SERVER_USER:
            shutil.chown(folder, SERVER_USER)

        def run(*command):
            # No pipe: on Windows, the server would inherit it and hold it open.
            quiet = subprocess.DEVNULL
            subprocess.run(command, user=SERVER_USER, cwd=folder, check=True, stdout=quiet)

        settings = f"-p {port} -h 127.0.0.1 -c unix_socket_directories= -c fsync=off -c jit=off"
        run(initdb, "-D", "data", "-U", "postgres", "-A", "trust", "-E", "UTF8", "--locale=C", "-N")
        run(pg_ctl, "start", "-D", "data", "-w", "-l", "log", "-o", settings)
        try:
            yield port
        finally:
            run(pg_ctl, "stop", "-D", "data", "-m", "immediate")


def duckdb_1():
    """A Python that has DuckDB 1.4."""
    python = Path(os.environ.get("LINEAGE_DUCKDB1", ROOT / ".venv-duckdb1/bin/python"))
    if not python.exists():
        unavailable("DuckDB 1 is not installed (make tools)")
    return python


def ask_duckdb1(path, *queries):
    """The rows of each query, as DuckDB 1 reads them. Values that JSON lacks are text."""
    python = duckdb_1()
    program = (
        "import duckdb, json, sys; file = duckdb.connect(sys.argv[1], read_only=True); "
        "print(json.dumps([file.execute(q).fetchall() for q in sys.argv[2:]], default=str))"
    )
    done = subprocess.run([python, "-c", program, path, *queries], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


@contextmanager
def pgbouncer(server_port, pool_size):
    """Run PgBouncer in transaction mode before a PostgreSQL on loopback, and yield its port."""
    program = shutil.which("pgbouncer", path=f"{os.environ['PATH']}{os.pathsep}/usr/sbin")
    if not program:
        unavailable("PgBouncer is not installed (Debian: pgbouncer)")
    port = free_port()
    settings = f"""
        [databases]
        * = host=127.0.0.1 port={server_port} user=postgres
        [pgbouncer]
        listen_addr = 127.0.0.1
        listen_port = {port}
        unix_socket_dir =
        auth_type = any
        pool_mode = transaction
        default_pool_size = {pool_size}
        server_round_robin = 1"""
    with tempfile.NamedTemporaryFile("w", suffix=".ini") as file:
        print(dedent(settings), file=file, flush=True)
        Path(file.name).chmod(0o644)
        with subprocess.Popen([program, "-q", file.name], user=SERVER_USER) as process:
            try:
                while not _is_listening(port):
                    assert process.poll() is None
                    time.sleep(0.02)
                yield port
            finally:
                process.kill()


def _is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
