"""Traces as JSON."""

from dataclasses import asdict
from typing import Any

from lineage.trace.results import Journey, Record, Trace


def trace_document(trace: Trace) -> dict[str, Any]:
    return {
        "cell": trace.cell,
        "where": trace.where,
        "value": trace.value,
        "exact": trace.exact,
        "doubts": trace.doubts,
        "gaps": trace.gaps,
        "steps": [asdict(step) for step in trace.steps],
        "records": [_record(record) | {"supplied": record.supplied} for record in trace.records],
        "beaten": [_record(record) for record in trace.beaten],
    }


def _record(record: Record) -> dict[str, Any]:
    return {
        "table": record.table,
        "file": record.file,
        "record": record.record,
        "values": record.values,
    }


def journey_document(journey: Journey) -> dict[str, Any]:
    return {"exact": journey.exact} | asdict(journey)
