"""`lineage record`: a line of a raw file, forward to the rows that it reached."""

import json

import click

from lineage.cli.options import db_option, format_option, load, settings_options
from lineage.cli.output import print_document, print_styled
from lineage.readers.settings import Settings


@click.command("record")
@click.argument("place", metavar="FILE:LINE | TABLE")
@click.option("--where", metavar="SQL", help="With a table: a condition that only its row meets.")
@settings_options()
@db_option
@format_option("tree", "json")
def command(place: str, where: str | None, settings: Settings, db: str, output_format: str) -> None:
    """Show what a raw line or a row reached, or why it stopped.

    FILE is a path in the data folder, or a dbt seed. LINE is the line on which a record starts.

    \b
    Examples:
      lineage record orders.csv:4
      lineage record raw.orders --where "id = 7"
    """
    file, _, line = place.rpartition(":")
    if where is None and not (file and line.isascii() and line.isdigit()):
        message = "write a file and a line, such as orders.csv:4, or a table with --where"
        raise click.BadParameter(message, param_hint="'FILE:LINE'")
    from lineage.cli.trace_tree import journey_lines
    from lineage.tracer.results import journey_document
    from lineage.tracing import follow_record, follow_row

    project, hidden = load(settings, is_whole=False), settings.without_secrets
    if where is None:
        journey = follow_record(project, file, int(line), db)
    else:
        journey = follow_row(project, place, where, db)
    if output_format == "json":
        print_document(hidden(json.dumps(journey_document(journey), ensure_ascii=False)) + "\n")
    else:
        print_styled(map(hidden, journey_lines(journey)))
