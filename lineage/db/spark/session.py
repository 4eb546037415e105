"""The Spark session that `--db` names, and calling Python functions on its executors."""

import logging
import os
import pickle
import re
import socket
import sys
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote, urlsplit

import pyarrow as pa
from py4j.protocol import Py4JError
from pyspark.errors import PySparkException
from pyspark.sql import SparkSession

from lineage.db.engine import EngineError, R, T
from lineage.model import Diagnostic, LineageError, fault

DEFAULT_WAREHOUSE = "build/warehouse.spark"
LOCAL = "spark://local"
_FORMS = "write spark://local, spark://host:7077 or sc://host:15002, and then ?warehouse=FOLDER"
_PORTS = {"spark": 7077, "sc": 15002}
_PATIENCE_SECONDS = 10


class Address(NamedTuple):
    server: str
    """May hold a token."""
    warehouse: Path
    settings: Mapping[str, str]
    label: str


def parse_address(db: str) -> Address:
    """Raises LineageError."""
    server, _, query = db.partition("?")
    pairs = (part.partition("=") for part in query.split("&") if part)
    settings = {name: unquote(value) for name, _, value in pairs}
    folder = settings.pop("warehouse", DEFAULT_WAREHOUSE)
    shape = re.fullmatch(r"(spark://[\w.:,\[\]-]+)/?|(sc://[\w.:\[\]-]+)(?:/(?:;.*)?)?", server)
    if not shape or not folder or any(not name.startswith("spark.") for name in settings):
        raise fault("this is not an address of Spark", fix=_FORMS)
    if "://" in folder:
        fix = "give a folder that this machine and every executor have under one path"
        raise fault("the warehouse cannot be a URL", fix=fix)
    label = f"{shape[1] or shape[2]}?warehouse={folder}"
    return Address(shape[1] or server, Path(folder).expanduser(), settings, label)


def require_listening(server: str) -> None:
    """Raises LineageError at once, where Spark's own clients keep trying for minutes."""
    scheme, _, rest = server.partition("://")
    hosts = rest.partition("/")[0]
    reason: object = ""
    for host in hosts.split(","):
        try:
            place = urlsplit(f"//{host}")
            port = place.port or _PORTS[scheme]
            socket.create_connection((place.hostname, port), _PATIENCE_SECONDS).close()
            return
        except (OSError, ValueError) as error:
            reason = getattr(error, "strerror", None) or error
    raise fault(
        f"cannot reach {scheme}://{hosts}: {reason}",
        fix="check the address, and that Spark is running there",
    )


_JAVA_OPTIONS = "spark.driver.extraJavaOptions"
_LOGGING = Path(__file__).with_name("log4j2.properties")

_MEANING = {
    "spark.sql.ansi.enabled": "true",
    "spark.sql.caseSensitive": "false",
    # With it, Spark fails to plan a UNION of some temporary tables.
    "spark.sql.constraintPropagation.enabled": "false",
    "spark.sql.files.ignoreCorruptFiles": "false",
    "spark.sql.files.ignoreMissingFiles": "false",
    "spark.sql.parquet.outputTimestampType": "TIMESTAMP_MICROS",
    "spark.sql.session.timeZone": "UTC",
    "spark.sql.timestampType": "TIMESTAMP_NTZ",
    "spark.sql.variable.substitute": "false",
}
"""Settings that decide what a statement gives, so a cluster's own must not count."""
_DRIVER = {
    "spark.app.name": "lineage",
    "spark.ui.enabled": "false",
    "spark.ui.showConsoleProgress": "false",
}
_ONE_MACHINE = {
    "spark.driver.bindAddress": "127.0.0.1",
    "spark.driver.host": "127.0.0.1",
    "spark.driver.memory": "4g",
    # With it, each session compiles the same code again.
    "spark.sql.artifact.isolation.enabled": "false",
    "spark.sql.shuffle.partitions": str(2 * (os.cpu_count() or 1)),
}


class Cluster:
    """Starts its session on first use, since a refusal or the bookkeeping needs none."""

    def __init__(self, address: Address, memory_limit: str | None) -> None:
        self._address, self._memory_limit = address, memory_limit
        self._is_remote = address.server.startswith("sc://")

    def close(self) -> None:
        """A driver in this process ends with it, and until then serves the next call."""
        if self._is_remote and "session" in vars(self):
            with suppress(PySparkException):
                self.session.stop()

    @cached_property
    def session(self) -> SparkSession:
        warnings.filterwarnings("ignore", category=FutureWarning, module=r"pyspark\.")
        server = self._address.server
        if server != LOCAL:
            require_listening(server)
        with reporting("check that Java 17 or later is installed, and the settings in --db"):
            session = self._connect() if self._is_remote else self._drive()
            for name, value in _MEANING.items():
                session.conf.set(name, value)
        return session

    def _connect(self) -> SparkSession:
        session = SparkSession.Builder().remote(self._address.server).create()
        for name, value in self._address.settings.items():
            session.conf.set(name, value)
        return session

    def _drive(self) -> SparkSession:
        is_local = self._address.server == LOCAL
        master = "local[*]" if is_local else self._address.server
        settings = _DRIVER | (_ONE_MACHINE if is_local else {})
        if self._memory_limit:
            holder = "driver" if is_local else "executor"
            settings[f"spark.{holder}.memory"] = re.sub(r"\s|i?b", "", self._memory_limit.lower())
        os.environ.setdefault("PYSPARK_PYTHON", sys.executable)
        if is_local:
            os.environ.setdefault("SPARK_LOCAL_IP", "127.0.0.1")
        settings |= self._address.settings
        quiet = f"-Dlog4j2.configurationFile={_LOGGING.as_uri()}"
        settings[_JAVA_OPTIONS] = f"{quiet} {settings.get(_JAVA_OPTIONS, '')}"
        session = SparkSession.Builder().master(master).config(map={**settings}).getOrCreate()
        running = session.sparkContext.master or ""
        if running.partition("[")[0] != master.partition("[")[0]:
            raise fault(f"this process already drives {running}", fix="use another process")
        return session.newSession()

    def each(self, function: Callable[[T], R], items: Sequence[T]) -> list[R]:
        """Call the function on executors, in a task for each item. Raises LineageError."""
        tasks = [pickle.dumps((function, item)) for item in items]

        def work(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
            for at in (at for batch in batches for at in batch["id"].to_pylist()):
                outcome = pickle.dumps(_attempt(*pickle.loads(tasks[at])))
                yield pa.record_batch({"id": [at], "outcome": [outcome]})

        if not tasks:
            return []
        with reporting("install this version of lineage in the Python of every executor"):
            numbers = self.session.range(0, len(tasks), 1, len(tasks))
            done = numbers.mapInArrow(work, "id BIGINT, outcome BINARY").collect()
        outcomes = [pickle.loads(outcome) for _, outcome in sorted(done)]
        for _, diagnostics in outcomes:
            if diagnostics:
                raise LineageError(*diagnostics)
        return [result for result, _ in outcomes]


def _attempt(function: Callable[[Any], R], item: object) -> tuple[R | None, Sequence[Diagnostic]]:
    try:
        return function(item), ()
    except LineageError as error:
        return None, error.diagnostics


_CONDITION = re.compile(r"\[([A-Z][A-Z_.]+)\] (.*?)(?: Use `try_| If necessary| SQLSTATE|$)", re.M)
_WRAPPING = ("PYTHON_EXCEPTION", "TASK_WRITE_FAILED")


@contextmanager
def reporting(fix: str = "") -> Iterator[None]:
    """Turn Spark's exceptions into an EngineError with their cause."""
    for name in ("SQLQueryContextLogger", "DataFrameQueryContextLogger"):
        logging.getLogger(name).disabled = True
    try:
        yield
    except (PySparkException, Py4JError) as error:
        text = str(error)
        causes = re.findall(r"(?m)^\w+Error: .*", text)[-1:]
        causes += [said for kind, said in _CONDITION.findall(text) if kind not in _WRAPPING]
        causes += re.findall(r"\w+(?:Exception|Error): (.*)", text)[-1:]
        raise EngineError(next(iter(causes), text.strip().partition("\n")[0]), fix) from None
