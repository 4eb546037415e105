"""How a value in a warehouse was computed, and from which raw records."""

from importlib import import_module
from typing import Any

# Each name is imported on first use, so that a command pays only for what it needs.
_MODULES = {
    "compiler.metric_queries": "MetricRequest Predicate plan_metrics",
    "targets": "Target compile_project omissions",
    "graph": "build_graph",
    "diff": "plan",
    "model": "LineageError",
    "model.error_classes": """
        DedupeDispositionConflict DedupeTieBreakMissing GuardrailError IngestionMetadataMissing
        MissingReference QuarantineRetentionMissing RedactionConflict Refusal RenameTargetMissing
        ResolutionError SpecParseError TypeCheckError UnknownMember UnknownTransformError
    """,
    "readers": "load_project",
    "runtime.query_metrics": "query_metrics",
    "runtime.replay_and_purge": "purge replay",
    "runtime.run": "run",
    "tracing": "follow_record follow_row trace",
}
_API = {name: f"lineage.{module}" for module, names in _MODULES.items() for name in names.split()}
__all__ = list(_API)


def __getattr__(name: str) -> Any:
    if name not in _API:
        raise AttributeError(f"module 'lineage' has no attribute {name!r}")
    return getattr(import_module(_API[name]), name)
