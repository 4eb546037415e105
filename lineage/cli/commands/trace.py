"""`lineage trace`: a cell, back to its raw records."""

import json
from pathlib import Path

import click

from lineage.cli.options import data_option, db_option, format_option, load, settings_options
from lineage.cli.output import print_document, print_styled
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
    from lineage.tracing import trace

    project, hidden = load(settings, is_whole=False), settings.without_secrets
    if output_format == "json":
        from lineage.tracer.results import trace_document

        document = trace_document(trace(project, cell, where, db, data))
        print_document(hidden(json.dumps(document, ensure_ascii=False)) + "\n")
    elif output_format == "html":
        from lineage.dictionary.trace_report import trace_report

        print_document(hidden(trace_report(project, trace(project, cell, where, db, data))))
    else:
        from lineage.cli.trace_tree import PAGING, trace_lines

        print_styled(map(hidden, trace_lines(trace(project, cell, where, db, data, PAGING))))
