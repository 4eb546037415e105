"""`lineage run`: from raw files to Gold."""

from collections.abc import Sequence
from pathlib import Path

import click

from lineage.cli.options import db_option, load, model_options

_INTERRUPTED = 130


@click.command("run")
@model_options
@click.option(
    "--data",
    type=click.Path(path_type=Path),
    help="The folder of data files.  [default: data, beside each model]",
)
@db_option
@click.option(
    "--table",
    "tables",
    multiple=True,
    help="Only this table, what it needs, and what is already built from them. May be repeated.",
)
@click.option("--incremental", is_flag=True, help="Commit after each file, so a load can resume.")
@click.option("--replace", is_flag=True, help="Load changed files in the place of their old rows.")
@click.option("--reset", is_flag=True, help="Load every file and build every table again.")
@click.option("--memory-limit", metavar="SIZE", help="For DuckDB, such as 2GB; the rest spills.")
def command(
    models: Sequence[Path],
    dialect: str,
    data: Path | None,
    db: str,
    tables: Sequence[str],
    incremental: bool,
    replace: bool,
    reset: bool,
    memory_limit: str | None,
) -> None:
    """Load the new files into Bronze, build Silver and Gold, and account for every row.

    \b
    Example:
      lineage run -m models/claims --db build/claims_warehouse.duckdb
    """
    from lineage.cli.run_output import print_report, progress_bars
    from lineage.runtime.running import run

    project = load(models, dialect)
    try:
        with progress_bars() as progress:
            report = run(
                project,
                db,
                data,
                tables=tables,
                incremental=incremental,
                replace=replace,
                reset=reset,
                memory_limit=memory_limit,
                progress=progress,
            )
    except KeyboardInterrupt:
        outcome = "the finished files are kept" if incremental else "the database is as it was"
        click.echo(f"interrupted: {outcome}", err=True)
        raise click.exceptions.Exit(_INTERRUPTED) from None
    print_report(report)
