"""How every command ends when something goes wrong: a message and a status, never a traceback."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from click.exceptions import Exit, UsageError

from lineage.cli.output import STANDARD_OUTPUT, report, tell
from lineage.model import Diagnostic, LineageError, Location
from lineage.model.masking import masked_text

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
    except UsageError as error:  # it quotes the argument, which may be a URL with a password
        masked = masked_text(error.format_message())
        raise error if masked == error.format_message() else UsageError(masked, error.ctx) from None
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
