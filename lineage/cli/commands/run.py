"""`lineage run`: from raw files to Gold."""

from collections.abc import Sequence
from pathlib import Path

import click

from lineage.cli.options import db_option, load, model_options
from lineage.model.loading import Doubt

data_option = click.option(
    "--data",
    multiple=True,
    type=click.Path(path_type=Path),
    help="A folder of data files. May be repeated.  [default: data, beside each model]",
)


@click.command("run")
@model_options
@data_option
@db_option
@click.option(
    "--table",
    "tables",
    metavar="TABLE",
    multiple=True,
    help="Only this table, what it needs, and what is already built from them. May be repeated.",
)
@click.option("--incremental", is_flag=True, help="Commit after each file, so a load can resume.")
@click.option("--replace", is_flag=True, help="Load corrected files in the place of the old ones.")
@click.option("--reset", is_flag=True, help="Load every file and build every table again.")
@click.option(
    "--accept",
    multiple=True,
    type=click.Choice([doubt.value for doubt in Doubt]),
    help="Load what the run stopped to ask about, as it is. May be repeated.",
)
@click.option("--memory-limit", metavar="SIZE", help="For DuckDB, such as 2GB; the rest spills.")
def command(
    models: Sequence[Path],
    dialect: str,
    data: Sequence[Path],
    db: str,
    tables: Sequence[str],
    incremental: bool,
    replace: bool,
    reset: bool,
    accept: Sequence[str],
    memory_limit: str | None,
) -> None:
    """Load new files, and build Silver and Gold.

    It ends with an account of every row: kept, journaled or dropped.

    \b
    Example:
      lineage run --db postgresql://me@localhost/warehouse
    """
    from lineage.cli.progress import watching
    from lineage.cli.run_output import print_report
    from lineage.runtime.running import run

    project = load(models, dialect)
    with watching("the finished files are kept") if incremental else watching() as progress:
        report = run(
            project,
            db,
            data,
            tables=tables,
            incremental=incremental,
            replace=replace,
            reset=reset,
            accept=accept,
            memory_limit=memory_limit,
            progress=progress,
        )
    print_report(report)
