"""The command line: the only place that prints.

Nothing else of ours is imported before click has started, so that even an early Ctrl-C is caught.
"""

import atexit
import gc
import pkgutil
from importlib import import_module
from typing import Any

import click

from lineage.cli import commands
from lineage.process_settings import our_settings


class _Commands(click.Group):
    """Imports a command when it is called, and gives all of them the same endings."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return [module.name for module in pkgutil.iter_modules(commands.__path__)]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command:
        from lineage.model import did_you_mean

        known = self.list_commands(ctx)
        if cmd_name not in known:
            fix = did_you_mean(cmd_name, known, "see --help")
            ctx.fail(f'there is no command "{cmd_name}"; {fix}')
        command: click.Command = import_module(f"{commands.__name__}.{cmd_name}").command
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        """From their source: importing them all would take most of a second."""
        firsts = {}
        for name in self.list_commands(ctx):
            source = (pkgutil.get_data(commands.__name__, f"{name}.py") or b"").decode()
            doc = source.partition("\ndef command(")[2].split('"""')[1]
            firsts[name] = click.Command(name, help=doc)
        click.Group(commands=firsts).format_commands(ctx, formatter)

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        # A model is a great many objects that all stay alive: collecting them took a third of a
        # command's time, at the default pace and again at exit.
        gc.set_threshold(500_000)
        atexit.register(gc.freeze)
        from lineage.cli.endings import clear_ending

        with clear_ending():  # --help and --version print from here
            return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        from lineage.cli.endings import clear_ending

        with clear_ending(), our_settings():
            return super().invoke(ctx)


@click.group("lineage", cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="medallion-lineage")
def main() -> None:
    """How a value in a warehouse was computed, and from which raw records.

    \b
    Example, in an empty folder:
      lineage init
      lineage run
      lineage trace customers.total --where "customer = 'ADA'"
      lineage serve
    """
