"""Options that several commands share."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, TypeVar

import click

from lineage.cli.output import report
from lineage.model import Project
from lineage.readers import SQL_DIALECTS, load_project

_Command = TypeVar("_Command", bound=Callable[..., Any])

model_option = click.option(
    "-m",
    "--model",
    "models",
    multiple=True,
    default=["models"],
    show_default=True,
    type=click.Path(path_type=Path),
    help="A model file or a folder of them. May be repeated.",
)
dialect_option = click.option(
    "--dialect",
    default="postgres",
    show_default=True,
    type=click.Choice(SQL_DIALECTS, case_sensitive=False),
    help="The dialect of the model's .sql files.",
)
db_option = click.option(
    "--db",
    default="build/warehouse.duckdb",
    show_default=True,
    help="A DuckDB file or a database URL.",
)


def model_options(command: _Command) -> _Command:
    """Adds the parameters `models` and `dialect`."""
    return model_option(dialect_option(command))


def format_option(*formats: str) -> Callable[[_Command], _Command]:
    """Adds the parameter `output_format`. The first format is the default."""
    return click.option(
        "--format",
        "output_format",
        default=formats[0],
        show_default=True,
        type=click.Choice(formats, case_sensitive=False),
        help="The form of the result.",
    )


def load(models: Sequence[Path], dialect: str = "postgres") -> Project:
    """Read the model and print its warnings."""
    project = load_project(models, dialect)
    report(project.warnings)
    return project
