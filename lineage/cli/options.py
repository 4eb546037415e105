"""Options that several commands share."""

import gc
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial, reduce, wraps
from pathlib import Path
from typing import Any, TypeVar

import click

from lineage.cli.output import SETTINGS, report_text, tell
from lineage.model import Gap, Project, did_you_mean, fault
from lineage.model.diagnostics import counted
from lineage.process_settings import our_settings
from lineage.readers import SQL_DIALECTS, Found, read_project
from lineage.readers.settings import (
    Settings,
    database_from,
    existing_database,
    find_settings,
    known_dialect,
    model_at,
    place_of,
)
from lineage.readers.short_report import short_report

_Command = TypeVar("_Command", bound=Callable[..., Any])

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
    "--allow-gaps", is_flag=True, help="Exit with 0 even if some tables have errors."
)


def choice_option(
    *names: str, choices: Sequence[str], help: str, default: str | None = None
) -> Callable[[_Command], _Command]:
    """One of some words, in any letter case. By default, the first."""
    kind = click.Choice(choices, case_sensitive=False)
    return click.option(
        *names, default=default or choices[0], show_default=True, type=kind, help=help
    )


def format_option(*formats: str) -> Callable[[_Command], _Command]:
    """Adds the parameter `output_format`. The first format is the default."""
    return choice_option(
        "--format", "output_format", choices=formats, help="The form of the result."
    )


def _find_settings(
    context: click.Context, _: click.Parameter, given: tuple[str, ...]
) -> tuple[Path | str, ...]:
    """It runs before the other options are read, so that `lineage.toml` gives their defaults."""
    models = tuple(map(model_at, given))
    settings, command = find_settings(models), context.command
    options = {
        one.opts[-1].lstrip("-").replace("-", "_"): one
        for one in command.params
        if isinstance(one, click.Option) and one.name not in _OF_SETTINGS
    }
    defaults = {key: settings.options[key] for key in options.keys() & settings.options.keys()}
    if "db" in options and not options["db"].show_default:  # pages show counts only when asked
        defaults["db"] = existing_database(settings)
    elif "db" in options and settings.databases:
        defaults["db"] = settings.databases[0]
    for key, value in settings.options.get(command.name or "", {}).items():
        assert settings.file
        if not (option := options.get(name := key.replace("-", "_"))):
            fix = did_you_mean(name, options, f"use one of {', '.join(options)}")
            raise fault(
                f'[{command.name}] has no option "{key}"', place_of(key, settings.file), fix
            )
        values = value if isinstance(value, list) else [value]
        if name == "db" and command.name == "build":
            continue
        if isinstance(option.type, click.Path) or name == "db":
            values = [database_from(settings.root, str(one)) for one in values]
        defaults[name] = values if option.multiple or len(values) != 1 else values[0]
        try:
            option.process_value(context, defaults[name])
        except (click.BadParameter, TypeError, AttributeError) as error:
            fix = f"write it as `lineage {command.name} --help` says"
            raise fault(f'"{key}": {error}', place_of(key, settings.file), fix) from None
    context.default_map = {options[key].name or "": value for key, value in defaults.items()}
    context.obj = settings
    return models


def _variables(_: click.Context, __: click.Parameter, given: tuple[str, ...]) -> dict[str, str]:
    pairs = [one.partition("=") for one in given]
    if not all(sign and name.strip() for name, sign, _ in pairs):
        raise click.BadParameter("write a name, = and a value, as in schema=cdm")
    return {name.strip().lstrip("@:"): value for name, _, value in pairs}


def _dialects(_: click.Context, __: click.Parameter, given: tuple[str, ...]) -> dict[str, str]:
    """By glob; the dialect of all other files has the empty one."""
    try:
        return {one.rpartition("=")[0]: known_dialect(one.rpartition("=")[2]) for one in given}
    except ValueError as error:
        raise click.BadParameter("; ".join(error.args[1:])) from None


_OF_SETTINGS = ("models", "dialects", "vars", "exclude", "select")


def settings_options(
    dialect: str = "--dialect", *, select: bool = False, as_flags: bool = False
) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Adds the parameter `settings`: what `lineage.toml` says, with the flags over it.

    Or else `flags`, for a command that finds its own settings to override.
    """
    repeated = partial(click.option, multiple=True)
    options = [
        repeated(
            *("-m", "--model", "models"),
            type=click.Path(readable=False),
            is_eager=True,
            callback=_find_settings,
            help="A file, folder, dbt project or database. May be repeated.  [default: models]",
        ),
        repeated(
            *(dialect, "dialects"),
            metavar="[GLOB=]DIALECT",
            callback=_dialects,
            help=f"Of all .sql files, or of some: {', '.join(SQL_DIALECTS)}.  [default: postgres]",
        ),
        repeated(
            *("--var", "vars"),
            metavar="NAME=VALUE",
            callback=_variables,
            help="Fills @name, :name, ${name}, {name} and {{ name }} in SQL. May be repeated.",
        ),
        repeated("--exclude", metavar="GLOB", help="Leave these paths out. May be repeated."),
    ]
    if select:
        about = "Only these tables, as in dbt: +orders, tag:pii, path:marts. May be repeated."
        options.append(repeated("-s", "--select", metavar="SELECTOR", help=about))

    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        @wraps(command)
        def with_settings(**others: Any) -> None:
            flags = {name: others.pop(name, ()) for name in _OF_SETTINGS}
            flags["dialect"] = flags["dialects"].pop("", None)
            if as_flags:
                return command(flags=flags, **others)
            context = click.get_current_context()
            found = context.meta[SETTINGS] = context.obj.overridden(**flags | {"models": ()})
            return command(settings=found if select else replace(found, select=()), **others)

        return reduce(lambda made, option: option(made), options[::-1], with_settings)

    return decorate


def read_model(settings: Settings, found: Found | None = None) -> Project:
    """It lives as long as the command, so the garbage collector need never look at it."""
    require_model(settings)
    with our_settings(allocations=100_000_000):
        project = read_project(settings, found=found)
        gc.freeze()
    return project


def load(settings: Settings, *, is_whole: bool = True) -> Project:
    """Read the model, and print a short report.

    For a command that needs it whole, raises LineageError if an error could change any rows.
    """
    project = read_model(settings)
    report_briefly(project, settings)
    if is_whole and any(gap.is_error and gap.changes_rows for gap in project.gaps):
        tell("Nothing was done, since this needs the whole model. Correct the errors first.")
        raise click.exceptions.Exit(1)
    return project


@contextmanager
def shown_project(settings: Settings, allow_gaps: bool) -> Iterator[Project]:
    """For a command that gives its result in spite of faults, and ends with a count."""
    project = read_model(settings := settings.for_showing())
    if settings.select:
        from lineage.graph.select_tables import narrowed

        project = narrowed(project, settings.select)
    report_briefly(project, settings)
    yield project
    end_with_gaps(project.gaps, allow_gaps)


def report_briefly(project: Project, settings: Settings) -> None:
    for part in brief_report(project, settings):
        report_text(*part)


def brief_report(project: Project, settings: Settings) -> Iterator[tuple[str, str]]:
    """Each text, with its severity if it has one."""
    for part in short_report(project, settings):
        yield str(part), "" if isinstance(part, str) else part.severity


def count_errors(gaps: Sequence[Gap]) -> int:
    return len({gap.diagnostic for gap in gaps if gap.is_error})


def end_with_gaps(gaps: Sequence[Gap], allow_gaps: bool) -> None:
    end_with_counts(len(gaps), count_errors(gaps), allow_gaps)


def end_with_counts(gaps: int, errors: int, allow_gaps: bool) -> None:
    """Print the count. Raises click's Exit for an error that is not allowed."""
    if gaps:
        faulty = f", with {counted(errors, 'error')}" if errors else ""
        tell(f"{counted(gaps, 'gap')}{faulty}: the lineage is not complete.")
    if errors and not allow_gaps:
        tell("Correct the errors, or accept this result with --allow-gaps.")
        raise click.exceptions.Exit(1)


def require_model(settings: Settings) -> None:
    """Raises LineageError, with a newcomer's next step, outside any project."""
    if settings.models == Settings().models and not settings.paths[0].exists():
        fix = "name a model with -m, or start a project here with `lineage init`"
        raise fault(f'there is no folder "{settings.models[0]}" here', fix=fix)
