"""`lineage build`: the data dictionary, as a site or as Markdown."""

import gc
from dataclasses import replace
from pathlib import Path

import click

from lineage.cli.options import (
    allow_gaps_option,
    counts_option,
    format_option,
    read_model,
    settings_options,
    shown_project,
)
from lineage.cli.output import tell
from lineage.readers.settings import Settings

_ALLOCATIONS = 5_000_000
"""Between collections. Nearly all that a build makes stays alive until it ends."""


@click.command("build")
@settings_options(select=True)
@click.option(
    "--out",
    required=True,
    type=click.Path(file_okay=False, path_type=Path),
    help="A new or empty folder, or that of an earlier build.",
)
@format_option("html", "markdown")
@counts_option
@allow_gaps_option
def command(
    settings: Settings,
    out: Path,
    output_format: str,
    db: str | None,
    allow_gaps: bool,
) -> None:
    """Write the data dictionary, as a site or as Markdown.

    \b
    Example:
      lineage build --out build/dictionary
    """
    from lineage.dictionary.output_folder import replacing
    from lineage.dictionary.page_addresses import FOLDER
    from lineage.dictionary.page_context import ProjectFacts
    from lineage.dictionary.trace_command import trace_options

    gc.set_threshold(_ALLOCATIONS)
    with shown_project(settings, allow_gaps) as project:
        if db and settings.secrets:  # the database was built with them
            project = replace(project, whole=read_model(settings))
        facts = ProjectFacts(project, db)
        facts.trace_options = trace_options(settings, db)
        written: dict[str, list[str]] = {}
        with replacing(out, written) as folder:
            if output_format == "markdown":
                from lineage.dictionary.write_pages import write_markdown

                written[FOLDER] = write_markdown(facts, folder)
            else:
                from lineage.dictionary.standalone_site import build_site

                written[FOLDER] = build_site(facts, folder)
        start = out / ("index.md" if output_format == "markdown" else "index.html")
        tell(f"Wrote the dictionary. It starts at {start}")
