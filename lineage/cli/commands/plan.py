"""`lineage plan`: what a change to a model does.

Each side is a path, or a git revision that is read into a scratch folder.
"""

import os
import subprocess
import textwrap
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import chdir
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import click

from lineage.cli.options import (
    allow_gaps_option,
    end_with_gaps,
    format_option,
    read_model,
    report_briefly,
    settings_options,
)
from lineage.cli.output import SETTINGS, line_width, print_document, print_styled, report, styled
from lineage.cli.partial_read import read_beside
from lineage.diff import Change, ChangeClass, Plan, plan
from lineage.diff.change_list import (
    FORMATS,
    gap_places,
    not_compared_lines,
    others_affected,
    summary,
)
from lineage.model import Diagnostic, LineageError, Location, Project, fault
from lineage.model.diagnostics import counted
from lineage.readers import Found, find_model, read_project
from lineage.readers.settings import (
    FILE_NAME,
    Settings,
    find_settings,
    is_database,
    model_at,
    usual_model,
)
from lineage.readers.sql.prepare_scripts import SCRIPT_SUFFIXES
from lineage.readers.watched_paths import SUFFIXES


@click.command("plan")
@click.argument("old")
@click.argument("new")
@settings_options(as_flags=True)
@format_option("text", *FORMATS)
@click.option(
    "--fail-on",
    type=click.Choice([one.value for one in ChangeClass], case_sensitive=False),
    help="Exit with 1 if a change is of this class or a more severe one.",
)
@allow_gaps_option
def command(
    old: str,
    new: str,
    flags: Mapping[str, Any],
    output_format: str,
    fail_on: str | None,
    allow_gaps: bool,
) -> None:
    """Show what a change to a model does, and what it affects.

    OLD and NEW are two versions of the model, each a path, a git revision, REVISION:PATH, or a
    database: a postgresql:// URL or a DuckDB file.
    Each has its own lineage.toml, and -m names the model within each.

    \b
    Example:
      lineage plan origin/main . --fail-on breaking
    """
    was, now, settings = load_sides(old, new, flags)
    if was is None:
        report(
            [Diagnostic(f'revision "{old}" lacks this model, so all is new', severity="warning")]
        )
    result = plan(was, now)
    hidden = settings.without_secrets
    changes = (replace(c, before=hidden(c.before), after=hidden(c.after)) for c in result.changes)
    reasons = {subject: hidden(reason) for subject, reason in result.not_compared.items()}
    result = replace(result, changes=tuple(changes), not_compared=reasons)
    if output_format == "text":
        print_styled(plan_lines(result, line_width()))
    else:
        print_document(FORMATS[output_format](result))
    end_with_gaps(result.gaps, allow_gaps)
    if fail_on and (severe := result.at_least(ChangeClass(fail_on))):
        classes = " or ".join(dict.fromkeys(change.change_class for change in severe))
        raise fault(f"the plan has {counted(len(severe), f'{classes} change')}")


_COLOURS = {
    ChangeClass.ADDITIVE: "green",
    ChangeClass.WIDENING: "cyan",
    ChangeClass.RENAME: "blue",
    ChangeClass.RESTATING: "yellow",
    ChangeClass.BREAKING: "red",
}
_MARGIN = " " * 11


def plan_lines(plan: Plan, width: int | None) -> Iterator[str]:
    for change in plan.changes:
        yield from _change_lines(change, width)
        yield ""
    yield from (styled(line, "yellow") for line in not_compared_lines(plan))
    yield styled(summary(plan), bold=True)
    for label, scope in (("Backfill", plan.backfill_scope), ("Replay", plan.replay_scope)):
        if scope.entities:
            yield styled(f"{label}: {', '.join(scope.entities)}")


def _change_lines(change: Change, width: int | None) -> Iterator[str]:
    def indented(text: str, colour: str | None = None, *, dim: bool = False) -> Iterator[str]:
        room = width and max(width - len(_MARGIN), 30)
        lines = textwrap.wrap(text, room, subsequent_indent="    ") if room else [text]
        return (_MARGIN + styled(line, colour, dim=dim) for line in lines)

    label = styled(
        change.change_class.ljust(len(_MARGIN)), _COLOURS[change.change_class], bold=True
    )
    place = styled(f"  {change.location}", dim=True) if change.location else ""
    yield label + styled(change.subject, bold=True) + place
    yield from indented(change.detail)
    if change.before:
        yield from indented(f"- {change.before}", "red")
    if change.after:
        yield from indented(f"+ {change.after}", "green")
    if change.gaps:
        yield from indented(f"touches what is not followed, at {gap_places(change)}", "yellow")
    if change.consumers:
        yield from indented(f"reaches {', '.join(change.consumers)}", "magenta")
    if tables := others_affected(change):
        yield from indented(
            f"affects {counted(sum(map(len, tables.values())), 'column')}:", dim=True
        )
        for table, columns in tables.items():
            names = f"{table}: {', '.join(columns)}" if columns[1:] else f"{table}.{columns[0]}"
            yield from indented(f"  {names}")


def load_sides(
    old: str, new: str, flags: Mapping[str, Any]
) -> tuple[Project | None, Project, Settings]:
    """The old side is None for a revision from before the model was written. Prints the report."""
    models = [Path(one) for one in flags["models"] if isinstance(one, Path)]
    if len(models) < len(flags["models"]):
        raise fault("-m names a path within each side", fix="give the database as OLD or NEW")
    databases = [side for side in (old, new) if is_database(model_at(side))]
    on_disk = [Path(side) for side in (new, old) if _is_path(side) and side not in databases]
    place = on_disk[0] if on_disk else Path()  # a revision holds the model at the same place
    inside = _within(place, models)
    used: list[Settings] = []
    earlier: list[tuple[Settings | None, Project, Found]] = []

    def read(side: Path, paths: Sequence[Path]) -> Project | None:
        """With its own lineage.toml, or else with that of the new side."""
        has_own = os.path.isfile(side / FILE_NAME)  # noqa: PTH113 (Path's raises on a long name)
        own = find_settings([side] if has_own else paths)
        if models or not has_own:
            own = replace(own if own.file or not used else used[0], models=tuple(paths))
        if not own.models:
            return None
        own = own.overridden(**{**flags, "models": ()})
        used.append(own if databases else own.for_showing())  # it was built with the secrets
        click.get_current_context().meta[SETTINGS] = used[0]
        found = find_model(settings := used[-1])
        # A glob of a dialect may match the path of one side only.
        alike = None if settings.dialects else replace(settings, models=(), file=None)
        is_twin = alike and earlier and alike == earlier[0][0] and not settings.databases
        if is_twin and (project := read_beside(*earlier[0][1:], settings, found)):
            return project
        earlier.append((alike, project := read_model(settings, found), found))
        return project

    def load(side: str) -> Project | None:
        if side in databases:  # it leaves out what the model does
            own = replace(
                used[0] if used else Settings(exclude=flags["exclude"]), models=(model_at(side),)
            )
            used.append(own)
            return read_project(own)
        if _is_path(side):
            return read(Path(side), _within(Path(side), models))
        return _load_revision(side, place, inside if on_disk or models else (), read)

    now, was = (load(old), load(new))[::-1] if new in databases else (load(new), load(old))
    if was is None and (ignored := _git("check-ignore", "--", *map(str, inside))):
        raise fault(
            f"git ignores {ignored.splitlines()[0]}, so no revision holds it",
            fix="generate the model from both versions, and name the two paths",
        )
    if now is None:
        places = ", ".join(map(str, inside))
        raise fault(f'revision "{new}" has no model at {places}', fix="name the model with -m")
    errors = dict.fromkeys((*(was.errors if was else ()), *now.errors))
    report_briefly(replace(now, errors=tuple(errors)), used[0])
    return was, now, used[0]


def _is_path(side: str) -> bool:
    return bool(side) and os.path.exists(side)  # noqa: PTH110 (Path's raises on a long name)


def _within(side: Path, models: Sequence[Path]) -> list[Path]:
    if absolute := [model for model in models if model.is_absolute()]:
        raise fault(
            f"-m {absolute[0]} would be the same model on both sides",
            fix="give its path within each side, as in `lineage plan main . -m models`",
        )
    if models and not side.is_dir():
        raise fault(
            f"{side} is a file, so -m has nothing to look in", fix="name its folder instead"
        )
    if models:
        return [side / model for model in models]
    return [usual_model(side)]


def _load_revision(
    side: str,
    place: Path,
    paths: Sequence[Path],
    read: Callable[[Path, Sequence[Path]], Project | None],
) -> Project | None:
    revision, _, named = side.partition(":")
    tree = _git("rev-parse", "--verify", "--quiet", "--end-of-options", f"{revision}^{{tree}}")
    if tree is None:
        raise fault(
            f'"{side}" is neither a path nor a revision of a git repository in this folder',
            fix="check its spelling; in a shallow clone, `git fetch` the branch first",
        )
    top = Path((_git("rev-parse", "--show-toplevel") or "").removesuffix("\n")).resolve()
    with TemporaryDirectory(prefix="lineage-plan-") as scratch:
        root = Path(scratch).resolve() / "tree"
        _check_out(tree.strip(), top, root)
        here = root / Path.cwd().relative_to(top)
        here.mkdir(parents=True, exist_ok=True)
        (root / ".git").mkdir()  # where the search for lineage.toml ends
        if named:
            copies = _within(place := (here if named.startswith(".") else root) / named, ())
        else:
            place = root / _in_repository(place, top)
            copies = [root / _in_repository(path, top) for path in paths] or _within(here, ())
        present = [path for path in copies if path.exists()]
        if named and not present:
            raise fault(
                f'revision "{revision}" has no {named}', fix="check the path after the colon"
            )
        with chdir(here):
            try:
                project = read(place, present)
            except LineageError as error:
                found = (_in_revision(one, revision, root) for one in error.diagnostics)
                raise LineageError(*found) from None
        errors = (_in_revision(one, revision, root) for one in project.errors) if project else ()
        return project and replace(project, errors=tuple(errors))


def _in_repository(path: Path, top: Path) -> Path:
    if not path.resolve().is_relative_to(top):
        raise fault(
            f"{path} is outside this git repository",
            fix="run the command inside its repository, or write the revision as REVISION:PATH",
        )
    return path.resolve().relative_to(top)


def _check_out(tree: str, top: Path, root: Path) -> None:
    """Writes the revision's model files and links under `root`, with an index of its own."""
    settings = {"GIT_INDEX_FILE": str(root.with_name("index"))}
    listing = _git("-C", str(top), "ls-tree", "-r", "-z", tree) or ""
    entries = (entry.split("\t", 1) for entry in listing.split("\0") if entry)
    wanted = "".join(
        f"{name}\0"
        for mode, name in entries
        if mode.startswith("120000")
        or name.lower().endswith((*SUFFIXES, *SCRIPT_SUFFIXES, ".json", ".toml"))
    )
    copy = ("checkout-index", "-z", "--stdin", f"--prefix={root}/")
    for arguments in (("read-tree", tree), copy):
        if _git("-C", str(top), *arguments, given=wanted, settings=settings) is None:
            raise fault(f"git could not read the files of {tree}", fix="run `git fetch`, and retry")


def _git(*arguments: str, given: str = "", settings: dict[str, str] | None = None) -> str | None:
    """What git prints, or None if it fails."""
    try:
        done = subprocess.run(
            ("git", *arguments),
            input=os.fsencode(given),
            capture_output=True,
            env=os.environ | (settings or {}),
        )
    except OSError:
        return None
    return None if done.returncode else os.fsdecode(done.stdout)


def _in_revision(found: Diagnostic, revision: str, root: Path) -> Diagnostic:
    if found.location is None:
        return found
    file = found.location.file.removeprefix(f"{root}/")
    return replace(found, location=Location(f"{revision}:{file}", found.location.line))
