import json
from pathlib import Path

import click

from lineage.cli.options import db_option, format_option, load, model_options


def _file_and_line(ctx: click.Context, param: click.Parameter, text: str) -> tuple[str, int]:
    file, _, line = text.rpartition(":")
    if not (file and line.isascii() and line.isdigit()):
        raise click.BadParameter("write a file and a line, such as stays_2022.csv:8")
    return file, int(line)


@click.command("record")
@click.argument("place", metavar="FILE:LINE", callback=_file_and_line)
@model_options
@db_option
@format_option("tree", "json")
def command(
    place: tuple[str, int], models: tuple[Path, ...], dialect: str, db: str, output_format: str
) -> None:
    """Show what one line of a raw file reached, and where it stopped and why.

    \b
    Example:
      lineage record -m models/claims stays_2022.csv:8
    """
    from lineage.cli.results import print_document, print_styled
    from lineage.cli.trace_tree import journey_lines
    from lineage.trace.documents import journey_document
    from lineage.trace.line import follow_record

    journey = follow_record(load(models, dialect), *place, db)
    if output_format == "json":
        print_document(json.dumps(journey_document(journey), ensure_ascii=False) + "\n")
    else:
        print_styled(journey_lines(journey))
