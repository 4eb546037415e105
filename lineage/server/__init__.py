"""Pages on request. Start at `serve_site`, which is `lineage serve` and `lineage browse`.

The main thread watches and reads the model, so Ctrl-C ends even a long reading. Tornado answers
requests on another, from the edition that was last read. Nothing is written to disk.
"""

import time
from collections.abc import Callable, Sequence
from contextlib import closing, suppress

from lineage.dictionary.live_model import Edition, LiveModel
from lineage.model import Diagnostic, Gap
from lineage.model.diagnostics import counted
from lineage.server.local_server import LocalServer
from lineage.server.preview_handlers import Preview


def serve_site(
    model: LiveModel,
    server: LocalServer,
    show: Callable[[Sequence[Diagnostic | str]], None],
    site: Callable[[Edition], Preview] = Preview,
    on_start: Callable[[], object] = lambda: None,
) -> Sequence[Gap]:
    """Serve the dictionary on loopback until interrupted, telling `show` what happens.

    Returns the gaps of the last dictionary. Raises LineageError if the model cannot be read at
    the start.
    """
    preview = site(model.read())
    with (
        server.serving(preview.routes()) as call_soon,
        closing(preview),
        suppress(KeyboardInterrupt),
    ):
        on_start()
        where = "at that address, which is a secret," if server.guard else f"on {server.address}"
        show([*preview.edition.report, f"Serving {where} until Ctrl-C."])
        while True:
            model.wait_for_change()
            started, preview.edition = time.monotonic(), model.read()
            call_soon(preview.reload_pages)
            errors = counted(sum(f.severity == "error" for f in preview.edition.faults), "error")
            done = f"Read the model in {time.monotonic() - started:.1f} s, with {errors}."
            show([*preview.edition.report, done])
    return preview.edition.dictionary.facts.project.gaps
