"""`lineage record`: a line of a raw file, forward to the rows that it reached."""

import json

import click

from lineage.cli.options import db_option, format_option, load, settings_options
from lineage.cli.output import print_document, print_styled
from lineage.readers.settings import Settings


def _file_and_line(ctx: click.Context, param: click.Parameter, text: str) -> tuple[str, int]:
    file, _, line = text.rpartition(":")
    if not (file and line.isascii() and line.isdigit()):
        raise click.BadParameter("write a file and a line, such as orders.csv:4")
    return file, int(line)


@click.command("record")
@click.argument("place", metavar="FILE:LINE", callback=_file_and_line)
@settings_options()
@db_option
@format_option("tree", "json")
def command(place: tuple[str, int], settings: Settings, db: str, output_format: str) -> None:
    """Show what a raw line reached, or why it stopped.

    FILE is a path in the data folder, and LINE the line on which a record starts.

    \b
    Example:
      lineage record orders.csv:4
    """
    from lineage.cli.trace_tree import journey_lines
    from lineage.tracer.results import journey_document
    from lineage.tracing import follow_record

    journey = follow_record(load(settings, is_whole=False), *place, db)
    if output_format == "json":
        print_document(json.dumps(journey_document(journey), ensure_ascii=False) + "\n")
    else:
        print_styled(journey_lines(journey))
