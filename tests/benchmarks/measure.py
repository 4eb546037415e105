"""Measuring whole processes, so that a benchmark can state a ratio from one run."""

import os
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

LINEAGE = Path(sys.executable).with_name("lineage")
os.environ["LINEAGE_CACHE_DIR"] = os.devnull  # no stored index, unless a benchmark asks for one


class Cost(NamedTuple):
    cpu: float
    """User and system seconds, children included."""
    megabytes: float
    """The peak of the largest process."""


def cost(*command, cwd=None):
    """Run a command, which must succeed, and return what it used."""
    process = subprocess.Popen(
        list(map(str, command)), cwd=cwd, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE
    )
    errors = process.stderr.read().decode()
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"{' '.join(map(str, command))} failed:\n{errors[-2000:]}")
    return Cost(usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)


def least_cost(*command, runs=3, cwd=None):
    """The cheapest of several runs, which is the one least disturbed."""
    return min(cost(*command, cwd=cwd) for _ in range(runs))


def judge(what, figure, limit):
    """Print a figure beside its limit, and say whether it holds."""
    holds = figure <= limit
    print(f"{what}: {figure:.2f} (limit {limit:g}) {'ok' if holds else 'MISSED'}")
    return holds
