"""What was not followed, so that it is never reported as known."""

from dataclasses import dataclass

from lineage.model.diagnostics import Diagnostic, Location


@dataclass(frozen=True, slots=True)
class Gap:
    """A statement, function body or model whose effect on the data is not known."""

    location: Location
    reason: str
    """A sentence that holds no value from the statement."""
    fix: str = ""
    reads: tuple[str, ...] = ()
    """The tables that it names, any column of which may reach the tables that it writes."""
    writes: tuple[str, ...] = ()
    """The tables whose rows or values it could decide."""
    is_error: bool = False
    """The model is at fault; otherwise it is valid, and beyond what we follow."""

    @property
    def tables(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys((*self.writes, *self.reads)))

    @property
    def diagnostic(self) -> Diagnostic:
        return Diagnostic(
            self.reason, self.location, self.fix, "error" if self.is_error else "warning"
        )
