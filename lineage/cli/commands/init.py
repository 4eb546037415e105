"""`lineage init`: a small working project."""

import shutil
from importlib.resources import as_file, files

import click

from lineage.model import Diagnostic, LineageError, Location

_NEXT_STEPS = """
Now try:
  lineage run
  lineage trace customers.total --where "customer = 'ADA'"
  mkdocs serve"""


@click.command("init")
def command() -> None:
    """Write a small working project, with its data and mkdocs.yml, in the current folder.

    \b
    Example:
      lineage init && lineage run
    """
    with as_file(files("lineage.templates") / "starter") as starter:
        names = sorted(path.relative_to(starter) for path in starter.rglob("*") if path.is_file())
        if taken := [name for name in names if name.exists() or name.is_symlink()]:
            fix = "move it away, or start in an empty folder"
            message = "this file exists, so nothing was written"
            raise LineageError(*(Diagnostic(message, Location(str(name)), fix) for name in taken))
        for name in names:
            name.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(starter / name, name)
            click.echo(f"wrote {name}", err=True)
    click.echo(_NEXT_STEPS, err=True)
