"""`lineage init`: a small working project."""

import os
from importlib.resources import as_file, files
from pathlib import Path

import click

from lineage.atomic_folder import write_files
from lineage.cli.output import tell
from lineage.model import Diagnostic, LineageError, Location

_NEXT_STEPS = """
Now try:
  lineage run
  lineage trace customers.total --where "customer = 'ADA'"
  lineage serve"""


@click.command("init")
def command() -> None:
    """Write a small working project in the current folder.

    It has a model, its data and a mkdocs.yml. No file is overwritten.

    \b
    Example:
      lineage init && lineage run
    """
    with as_file(files("lineage.templates") / "starter") as starter:
        paths = sorted(filter(Path.is_file, starter.rglob("*")))
        contents = {path.relative_to(starter): path.read_bytes() for path in paths}
    if taken := sorted({place for name in contents for place in _in_the_way(name)}):
        fix = "move it away, or start in an empty folder"
        message = "this file exists, so nothing was written"
        raise LineageError(*(Diagnostic(message, Location(str(place)), fix) for place in taken))
    write_files(Path(), contents)
    tell("".join(f"wrote {name}\n" for name in contents) + _NEXT_STEPS)


def _in_the_way(file: Path) -> list[Path]:
    return [file] if os.path.lexists(file) else list(filter(Path.is_file, file.parents))
