"""Options that several commands share."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

import click

from lineage.cli.output import report, tell
from lineage.model import Gap, Project, fault
from lineage.model.diagnostics import counted
from lineage.readers import SQL_DIALECTS, load_project

_Command = TypeVar("_Command", bound=Callable[..., Any])
_USUAL_FOLDER = Path("models")

model_option = click.option(
    "-m",
    "--model",
    "models",
    multiple=True,
    default=[_USUAL_FOLDER],
    show_default=True,
    type=click.Path(path_type=Path),
    help="A model file or a folder of them. May be repeated.",
)
db_option = click.option(
    "--db",
    metavar="DB",
    default="build/warehouse.duckdb",
    show_default=True,
    help="A DuckDB file, or a postgresql://, spark:// or sc:// URL.",
)
counts_option = click.option(
    "--db",
    metavar="DB",
    help="A DuckDB file or a database URL, from which pages add row counts and loaded files.",
)
data_option = click.option(
    "--data",
    multiple=True,
    type=click.Path(path_type=Path),
    help="A folder of data files. May be repeated.  [default: data, beside each model]",
)

allow_gaps_option = click.option(
    "--allow-gaps", is_flag=True, help="Exit with 0 even if some SQL does not parse or resolve."
)


def choice_option(
    *names: str, choices: Sequence[str], help: str, default: str | None = None
) -> Callable[[_Command], _Command]:
    """One of some words, in any letter case. By default, the first."""
    kind = click.Choice(choices, case_sensitive=False)
    return click.option(
        *names, default=default or choices[0], show_default=True, type=kind, help=help
    )


def dialect_option(name: str = "--dialect") -> Callable[[_Command], _Command]:
    about = "The dialect of the model's .sql files."
    return choice_option(name, choices=SQL_DIALECTS, default="postgres", help=about)


def model_options(command: _Command) -> _Command:
    """Adds the parameters `models` and `dialect`."""
    return model_option(dialect_option()(command))


def format_option(*formats: str) -> Callable[[_Command], _Command]:
    """Adds the parameter `output_format`. The first format is the default."""
    return choice_option(
        "--format", "output_format", choices=formats, help="The form of the result."
    )


def load(models: Sequence[Path], dialect: str) -> Project:
    """Read the model and print its warnings. Raises LineageError with its errors."""
    require_model(models)
    project = load_project(models, dialect)
    report(project.warnings)
    return project


@contextmanager
def loaded_with_gaps(models: Sequence[Path], dialect: str, allow_gaps: bool) -> Iterator[Project]:
    """For a command that gives its result in spite of faulty SQL, and ends with a count."""
    require_model(models)
    project = load_project(models, dialect, True)
    report((*project.warnings, *project.errors))
    yield project
    end_with_gaps(project.gaps, allow_gaps)


def end_with_gaps(gaps: Sequence[Gap], allow_gaps: bool) -> None:
    """Print the count. Raises click's Exit for an error that is not allowed."""
    errors = sum(gap.is_error for gap in gaps)
    if gaps:
        faulty = f", with {counted(errors, 'error')}" if errors else ""
        tell(f"{counted(len(gaps), 'gap')}{faulty}: the lineage is not complete.")
    if errors and not allow_gaps:
        tell("Correct the errors, or accept this result with --allow-gaps.")
        raise click.exceptions.Exit(1)


def require_model(models: Sequence[Path]) -> None:
    """Raises LineageError, with a newcomer's next step, outside any project."""
    if list(models) == [_USUAL_FOLDER] and not _USUAL_FOLDER.exists():
        fix = "name a model with -m, or start a project here with `lineage init`"
        raise fault(f'there is no folder "{_USUAL_FOLDER}" here', fix=fix)
