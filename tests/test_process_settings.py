"""Importing changes nothing in the process, and a call leaves it as it was."""

import gc
import logging
import subprocess
import sys
import threading

import pytest

import lineage
from lineage.process_settings import our_settings

IMPORT_EVERYTHING = """
import csv, gc, importlib, logging, pkgutil, sys, threading, types

def settings():
    loggers = (logging.getLogger(name) for name in (None, "sqlglot", "mkdocs", "psycopg.pq"))
    return (
        sys.getrecursionlimit(), csv.field_size_limit(), gc.get_threshold(), gc.isenabled(),
        threading.stack_size(), [(logger.level, logger.disabled) for logger in loggers],
    )

before = settings()
import lineage
for found in pkgutil.walk_packages(lineage.__path__, "lineage."):
    if not found.name.endswith("__main__"):
        module = importlib.import_module(found.name)
        assert settings() == before, f"{found.name}: {before} became {settings()}"
        assert type(module) is types.ModuleType, found.name
"""


def settings():
    return sys.getrecursionlimit(), gc.get_threshold(), logging.getLogger("sqlglot").level


def test_importing_changes_nothing():
    result = subprocess.run(
        [sys.executable, "-c", IMPORT_EVERYTHING], capture_output=True, text=True, check=False
    )
    assert result.returncode == 0, result.stderr


@pytest.mark.parametrize("name", [name for name in lineage.__all__ if name.islower()])
def test_each_documented_function_has_our_settings(name):
    assert getattr(lineage, name).__code__ is our_settings()(print).__code__


def test_a_call_restores_them_even_if_it_fails():
    before = settings()
    with pytest.raises(lineage.LineageError):
        lineage.load_project({"m.sql": "CREATE VIEW v AS SELEC 1"})
    assert settings() == before


def test_sqlglot_is_silent_only_during_a_call(caplog):
    with our_settings():
        logging.getLogger("sqlglot").warning("ours")
    logging.getLogger("sqlglot").warning("theirs")
    assert caplog.messages == ["theirs"]


def test_they_hold_until_the_last_thread_ends():
    before, started, may_end = settings(), threading.Event(), threading.Event()

    @our_settings(allocations=50_000)
    def second_call():
        started.set()
        may_end.wait()

    thread = threading.Thread(target=second_call, daemon=True)
    with our_settings(allocations=50_000):
        during = settings()
        thread.start()
        started.wait()
    assert settings() == during != before
    may_end.set()
    thread.join()
    assert settings() == before
