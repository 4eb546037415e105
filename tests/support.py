"""What tests and benchmarks need from the machine."""

import json
import os
import resource
import shutil
import socket
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path
from textwrap import dedent

import pytest

ROOT = Path(__file__).parent.parent
MODELS = ROOT / "models"


def unavailable(reason):
    """Skip a test whose server or browser is missing. In CI, fail it."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def shared(path):
    """A path in the acceptance material beside the checkout, which is not part of the project."""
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
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


def postgres_program(name):
    found = [*Path("/usr/lib/postgresql").glob(f"*/bin/{name}"), shutil.which(name)]
    if not found[0]:
        unavailable("PostgreSQL is not installed (Debian: postgresql and postgresql-15-hll)")
    return found[0]


@contextmanager
def postgres_server():
    """Run an empty PostgreSQL on loopback, and yield its port."""
    initdb, pg_ctl = postgres_program("initdb"), postgres_program("pg_ctl")
    user = "postgres" if os.geteuid() == 0 else None  # the server refuses to run as root
    port = free_port()
    with tempfile.TemporaryDirectory(prefix="lineage-postgres-") as folder:
        if user:
            shutil.chown(folder, user)

        def run(*command):
            subprocess.run(command, user=user, cwd=folder, check=True, capture_output=True)

        settings = f"-p {port} -k {folder} -c listen_addresses=127.0.0.1 -c fsync=off -c jit=off"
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
    program = shutil.which("pgbouncer", path=f"{os.environ['PATH']}:/usr/sbin")
    if not program:
        unavailable("PgBouncer is not installed (Debian: pgbouncer)")
    user, port = "postgres" if os.geteuid() == 0 else None, free_port()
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
        with subprocess.Popen([program, "-q", file.name], user=user) as process:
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
