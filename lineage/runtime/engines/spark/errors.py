"""Finding the cause in Spark's exceptions, which are pages long."""

import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager

from py4j.protocol import Py4JError
from pyspark.errors import PySparkException

from lineage.runtime.engines.base import EngineError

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
