"""The command line: the only place that prints."""

import atexit
import gc
import pkgutil
from importlib import import_module
from typing import Any

import click

from lineage.cli import commands
from lineage.cli.output import report
from lineage.model import Diagnostic, LineageError, Location, did_you_mean


class _Commands(click.Group):
    """Imports a command when it is called, and turns our errors into exit status 1."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return [module.name for module in pkgutil.iter_modules(commands.__path__)]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command:
        known = self.list_commands(ctx)
        if cmd_name not in known:
            ctx.fail(
                f'there is no command "{cmd_name}"; {did_you_mean(cmd_name, known, "see --help")}'
            )
        command: click.Command = import_module(f"{commands.__name__}.{cmd_name}").command
        return command

    def invoke(self, ctx: click.Context) -> Any:
        # A model is a great many objects that all stay alive: collecting them took a third of a
        # command's time, at the default pace and again at exit.
        gc.set_threshold(100_000)
        atexit.register(gc.freeze)
        try:
            return super().invoke(ctx)
        except LineageError as error:
            report(error.diagnostics)
        except BrokenPipeError:
            raise  # click ends quietly, as `| head` expects
        except OSError as error:
            place = Location(str(error.filename)) if error.filename else None
            fix = "check the path, its permissions and the free space"
            report([Diagnostic(error.strerror or str(error), place, fix)])
        raise click.exceptions.Exit(1)


@click.group("lineage", cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="medallion-lineage")
def main() -> None:
    """How a value in a warehouse was computed, and from which raw records.

    \b
    Example:
      lineage column -m models/climate silver_temperature.celsius
    """
