"""How a value in a warehouse was computed, and from which raw records."""

from importlib import import_module
from typing import Any

# Each name is imported on first use, so that a command pays only for what it needs.
_API = {
    "LineageError": "lineage.model",
    "Target": "lineage.compiler.targets",
    "build_graph": "lineage.graph",
    "compile_project": "lineage.compiler.targets",
    "follow_record": "lineage.trace.line",
    "load_project": "lineage.readers",
    "plan": "lineage.graph.plan",
    "run": "lineage.runtime.running",
    "trace": "lineage.trace.cell",
}
__all__ = list(_API)


def __getattr__(name: str) -> Any:
    if name not in _API:
        raise AttributeError(f"module 'lineage' has no attribute {name!r}")
    return getattr(import_module(_API[name]), name)
