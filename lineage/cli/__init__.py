"""The command line: the only place that prints.

Nothing else of ours is imported before click has started, so that even an early Ctrl-C is caught.
"""

import atexit
import gc
import pkgutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib import import_module
from typing import Any

import click
from click.exceptions import Exit

from lineage.cli import commands
from lineage.cli.output import STANDARD_OUTPUT, report, tell
from lineage.model import Diagnostic, LineageError, Location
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

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        # A model is a great many objects that all stay alive: collecting them took a third of a
        # command's time, at the default pace and again at exit.
        gc.set_threshold(500_000)
        atexit.register(gc.freeze)
        with clear_ending():  # --help and --version print from here
            return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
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


_FAULT = 1
_INTERRUPTED, _PIPE_CLOSED = 130, 141
"""What a shell reports for a program that SIGINT or SIGPIPE has ended."""


@contextmanager
def clear_ending() -> Iterator[None]:
    """Raises click's Exit for a fault, a refusal of the system, Ctrl-C or a closed pipe."""
    try:
        yield
    except LineageError as error:
        report(error.diagnostics)
        raise Exit(_FAULT) from None
    except RecursionError:  # parsing bounds each statement, but depth can add up across them
        report([Diagnostic("this model is nested too deeply", fix="split it into more views")])
        raise Exit(_FAULT) from None
    except KeyboardInterrupt:
        tell("interrupted")
        raise Exit(_INTERRUPTED) from None
    except BrokenPipeError:  # the reader has seen enough, as `head` does
        _drop_unwritten_output()
        raise Exit(_PIPE_CLOSED) from None
    except OSError as error:
        report([_diagnostic(error)])
        _drop_unwritten_output()
        raise Exit(_FAULT) from None


def _diagnostic(error: OSError) -> Diagnostic:
    reason = error.strerror or str(error)
    if error.filename == STANDARD_OUTPUT:
        return Diagnostic(f"the result is cut short: {reason}", fix="make room, and run it again")
    place = Location(str(error.filename)) if error.filename else None
    return Diagnostic(reason, place, "check the path, its permissions and the free space")


def _drop_unwritten_output() -> None:
    """Python would try it again at exit, and complain."""
    for stream in (sys.stdout, sys.stderr):
        try:
            stream.flush()
        except OSError:
            with suppress(OSError):
                stream.close()
