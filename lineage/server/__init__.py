"""Pages on request. Start at `serve_site`, which is `lineage serve`."""

import errno
import logging
from collections.abc import Callable, Sequence
from pathlib import Path

from mkdocs.commands.serve import serve
from mkdocs.exceptions import Abort

from lineage.dictionary.standalone_site import standalone_settings
from lineage.model import Gap, LineageError, fault
from lineage.readers.settings import Settings, database_from


def serve_site(
    settings: Settings, db: str | None, port: int, show: Callable[[str], None]
) -> Sequence[Gap]:
    """Serve the dictionary on loopback until interrupted, telling `show` what happens.

    Returns the gaps of the last dictionary. Raises LineageError if the port is taken, or the
    model cannot be read at the start.
    """
    logging.getLogger("mkdocs").addHandler(relay := _LogRelay(show))
    logging.getLogger("mkdocs").setLevel(logging.INFO)
    options = {
        "models": [str(path.absolute()) for path in settings.models],
        "settings": settings.file and str(settings.file.absolute()),
        "dialect": settings.dialect,
        "dialects": settings.dialects,
        "vars": settings.for_showing().vars,
        "exclude": settings.exclude,
        "select": settings.select,
        "db": database_from(Path.cwd(), db),
    }
    with standalone_settings(options) as path:
        try:
            serve(path, dev_addr=f"127.0.0.1:{port}")
        except Abort:
            raise LineageError from None  # `show` has had the faults
        except OSError as error:
            if error.errno not in (errno.EADDRINUSE, errno.EACCES) or error.filename:
                raise
            message = f"cannot serve on port {port}: {error.strerror}"
            raise fault(message, fix="choose another port with --port") from None
    return relay.gaps


class _LogRelay(logging.Handler):
    """Passes on what MkDocs says, less its talk of the temporary folders that it works in."""

    def __init__(self, show: Callable[[str], None]) -> None:
        super().__init__()
        self._show = show
        self.gaps: Sequence[Gap] = ()

    def emit(self, record: logging.LogRecord) -> None:
        message, self.gaps = record.getMessage(), getattr(record, "gaps", self.gaps)
        is_progress = record.name.startswith("mkdocs.commands") or "Watching paths" in message
        if record.levelno > logging.INFO or not is_progress:
            self._show(message)
