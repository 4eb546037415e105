"""Spark and Trino on loopback, and the rows of a whole model to compare between engines."""

import json
import os
import shutil
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from decimal import Decimal
from functools import cache
from importlib.util import find_spec
from pathlib import Path

from tests.support import MODELS, free_port, shared, unavailable

CLOCKS = {"recorded_at", "_ingested_at", "first_seen", "last_seen", "run_date", "last_evaluated_at"}


def model_folder(name):
    return shared("cases/medicare") if name == "medicare" else MODELS / name


def differences(project, rows_of, duckdb, leaving_out=()):
    """The tables for which `rows_of(table, columns)` is not what the DuckDB engine holds."""
    found = []
    for table in project.tables.values():
        columns = [column for column in table.columns if column.name not in {*CLOCKS, *leaving_out}]
        listed = ", ".join(f'"{column.name}"' for column in columns)
        rows = rows_of(table, columns), duckdb.rows(f"SELECT {listed} FROM {table.name}")
        ours, theirs = (
            sorted(([*map(_plain, row, columns)] for row in each), key=repr) for each in rows
        )
        if ours != theirs:
            pairs = zip(ours, theirs, strict=False)
            cells = ((c.name, a, b) for p in pairs for c, a, b in zip(columns, *p, strict=True))
            first = next((cell for cell in cells if cell[1] != cell[2]), None)
            found.append((table.name, len(ours), len(theirs), first))
    return found


def _plain(value, column):
    if isinstance(value, float):  # sums depend on the order of their terms
        return float(f"{value:.12g}")
    if isinstance(value, str) and str(column.stored_type).startswith("json"):
        found = json.loads(value)
        return [i for i in found.items() if i[0] not in CLOCKS] if type(found) is dict else found
    return value.normalize() if isinstance(value, Decimal) else value


def require_spark():
    if not (find_spec("pyspark") and shutil.which("java")):
        unavailable("Spark needs Java 17 and `pip install '.[spark]'`")


@cache
def connect_port():
    return free_port()


def local_spark(warehouse):
    """A value for --db. This process's one driver also serves Spark Connect, at `connect_port`."""
    require_spark()
    settings = {
        "warehouse": warehouse,
        "spark.plugins": "org.apache.spark.sql.connect.SparkConnectPlugin",
        "spark.connect.grpc.binding.address": "127.0.0.1",
        "spark.connect.grpc.binding.port": connect_port(),
        # For a few rows, compiling costs more than it saves.
        "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1 -XX:ReservedCodeCacheSize=256m",
        "spark.sql.codegen.wholeStage": "false",
        "spark.sql.shuffle.partitions": 1,
    }
    return "spark://local?" + "&".join(f"{name}={value}" for name, value in settings.items())


@contextmanager
def _serving(command, is_ready, log, **environment):
    with log.open("w") as output:
        process = subprocess.Popen(
            list(map(str, command)), stdout=output, stderr=output, env=os.environ | environment
        )
    try:
        deadline = time.monotonic() + 300
        while not is_ready():
            assert process.poll() is None, log.read_text()[-2000:]
            assert time.monotonic() < deadline, log.read_text()[-2000:]
            time.sleep(0.2)
        yield
    finally:
        process.terminate()
        process.wait()


def _listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def standalone_spark(folder):
    """Run a master and a worker, and yield the master's address."""
    require_spark()
    home, port = Path(find_spec("pyspark").origin).parent, free_port()
    master = f"spark://127.0.0.1:{port}"

    def serving(role, port, *arguments):
        command = [home / "bin/spark-class", f"org.apache.spark.deploy.{role}", *arguments]
        command += ["--host", "127.0.0.1", "--port", port, "--webui-port", free_port()]
        return _serving(
            command,
            lambda: _listens(port),
            folder / f"{role}.log",
            SPARK_HOME=str(home),
            SPARK_LOCAL_IP="127.0.0.1",
            SPARK_MASTER_OPTS="-Dspark.master.rest.enabled=false",
            PYSPARK_PYTHON=sys.executable,
        )

    worker = [master, "--cores", 2, "--memory", "2g", "--work-dir", folder / "work"]
    with serving("master.Master", port), serving("worker.Worker", free_port(), *worker):
        yield master


@contextmanager
def trino_server(folder):
    """Run the `trino-server` of conda-forge with the memory connector, and yield its port."""
    launcher, port = shutil.which("trino-server"), free_port()
    if not (launcher and find_spec("trino")):
        unavailable("this needs conda-forge's trino-server on PATH, and `pip install trino`")
    files = {
        "config.properties": f"http-server.http.port={port}\ndiscovery.uri=http://127.0.0.1:{port}"
        "\ntask.concurrency=1",
        "node.properties": "node.environment=test\nnode.bind-ip=127.0.0.1"
        f"\nnode.internal-address=127.0.0.1\nplugin.dir={folder / 'plugins'}",
        "jvm.config": "-Xmx3G\n-XX:TieredStopAtLevel=1\n-XX:ReservedCodeCacheSize=256m"
        "\n-Djdk.attach.allowAttachSelf=true\n-Dfile.encoding=UTF-8",
        "catalog/memory.properties": "connector.name=memory",
    }
    (folder / "etc/catalog").mkdir(parents=True)
    for name, text in files.items():
        (folder / "etc" / name).write_text(f"{text}\n")
    (folder / "plugins").mkdir()
    home = Path(launcher).parent.parent / "opt/trino-server"
    (folder / "plugins/memory").symlink_to(home / "plugin/memory")
    command = [home / "bin/launcher", "run", "--etc-dir", folder / "etc"]
    command += ["--data-dir", folder / "data"]
    log = folder / "trino.log"
    with _serving(command, lambda: "SERVER STARTED" in log.read_text(), log):
        yield port
