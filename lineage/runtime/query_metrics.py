"""Answering a request for metrics from a mart in a database."""

from os import PathLike
from typing import NamedTuple

from lineage.compiler.metric_queries import MetricRequest, plan_with_tables
from lineage.db import DEFAULT_DB, EngineError, open_database
from lineage.db.engine import Row
from lineage.model import Project, fault
from lineage.process_settings import our_settings
from lineage.readers.database import with_external_columns
from lineage.runtime.bookkeeping.freshness import require_built


class Answer(NamedTuple):
    columns: tuple[str, ...]
    rows: list[Row]


@our_settings()
def query_metrics(
    project: Project, request: MetricRequest, db: str | PathLike[str] = DEFAULT_DB
) -> Answer:
    """Only reads the database. Raises LineageError."""
    with open_database(db) as engine:
        project = with_external_columns(engine, project)
        query, tables = plan_with_tables(project, request, engine.dialect)
        require_built(engine, project, tables)
        try:
            rows = engine.rows(query.sql)
        except EngineError as error:
            fix = "check that each filter's values suit its dimension"
            raise fault(f"cannot answer this request: {error.message}", fix=fix) from None
    return Answer(tuple(column.name for column in query.columns), rows)
