"""`lineage trace`: a cell, back to its raw records."""

import json
from pathlib import Path

import click

from lineage.cli.options import data_option, db_option, format_option, load, settings_options
from lineage.cli.output import print_document, print_styled, tell
from lineage.readers.settings import Settings


@click.command("trace")
@click.argument("cell", metavar="TABLE.COLUMN")
@click.option("--where", required=True, metavar="SQL", help="A condition that only its row meets.")
@settings_options()
@db_option
@data_option
@format_option("tree", "json", "html")
def command(
    cell: str, where: str, settings: Settings, db: str, data: tuple[Path, ...], output_format: str
) -> None:
    """Trace one value back to its raw records, in any warehouse.

    \b
    Example:
      lineage trace customers.total --where "customer = 'ADA'"
    """
    from lineage.tracer.results import Paging, Trace, trace_document
    from lineage.tracing import trace

    project, hidden = load(settings, is_whole=False), settings.without_secrets

    def traced(paging: Paging | None) -> Trace:
        found = trace(project, cell, where, db, data, paging)
        if found.where != where:
            tell("--where was not filled in, so this is the first row.")
        return found

    if output_format == "json":
        print_document(hidden(json.dumps(trace_document(traced(None)), ensure_ascii=False)) + "\n")
    elif output_format == "html":
        from lineage.dictionary.trace_report import PAGING, trace_report

        print_document(hidden(trace_report(project, traced(PAGING))))
    else:
        from lineage.cli import trace_tree

        print_styled(map(hidden, trace_tree.trace_lines(traced(trace_tree.PAGING))))
