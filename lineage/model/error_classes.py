"""An exception class for each named kind of fault. A diagnostic's `code` is the class's name."""

from lineage.model.diagnostics import Diagnostic, LineageError, Location


class Refusal(LineageError):
    @classmethod
    def of(cls, message: str, location: Location | None, fix: str) -> "Refusal":
        return cls(Diagnostic(message, location, fix, "error", cls.__name__))

    @property
    def collected(self) -> tuple["Refusal", ...]:
        """Each error of the batch, as an exception of its own class."""
        errors = (found for found in self.diagnostics if found.severity == "error")
        return tuple(CLASSES.get(found.code, Refusal)(found) for found in errors)

    @property
    def source_path(self) -> str:
        """The file and line of the first error of this class."""
        own = (one.diagnostics[0] for one in self.collected if isinstance(one, type(self)))
        return next((str(found.location) for found in own if found.location), "")


class SpecParseError(Refusal):
    """An unknown or repeated key, or a malformed value."""


class ResolutionError(Refusal):
    """The documents do not fit together, as when a key column is not mapped."""


class MissingReference(ResolutionError):
    """A name that nothing defines."""


class UnknownTransformError(Refusal):
    """A step that is not a transform."""


class TypeCheckError(Refusal):
    """A value or a chain of transforms that does not have the type it needs."""


class GuardrailError(Refusal):
    """A model that could lose rows, or give a wrong answer."""


class IngestionMetadataMissing(GuardrailError):
    """A mapping that does not mention the columns which identify and order its rows."""


class DedupeTieBreakMissing(GuardrailError):
    """A dedupe that does not say what decides a tie."""


class DedupeDispositionConflict(GuardrailError):
    """A field that dedupe orders by, and that may fail to cast without stopping the run."""


class QuarantineRetentionMissing(GuardrailError):
    """Rules that reject rows, with nothing to say how long those are kept."""


class RedactionConflict(GuardrailError):
    """A redacted column that a replay would need."""


class RenameTargetMissing(Refusal):
    """A field renamed from one that the old model does not have."""


class UnknownMember(Refusal):
    """A metric or a dimension that no mart has."""


CLASSES = {
    name: value
    for name, value in list(globals().items())
    if isinstance(value, type) and issubclass(value, Refusal)
}
_STAGES = (
    SpecParseError,
    MissingReference,
    ResolutionError,
    UnknownTransformError,
    TypeCheckError,
    GuardrailError,
)


def classified(error: LineageError) -> LineageError:
    """The whole batch, under the class of its most basic named fault."""
    found = Refusal(*error.diagnostics).collected
    stage = next((stage for stage in _STAGES if any(isinstance(f, stage) for f in found)), None)
    return stage(*error.diagnostics) if stage else error
