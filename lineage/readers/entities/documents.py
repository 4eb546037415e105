"""Reading each document against the keys of its kind."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace

from lineage.model import Diagnostics
from lineage.model.refusals import CLASSES, GuardrailError, Refusal, SpecParseError, TypeCheckError
from lineage.readers.entities.keys import DOCUMENTS, REFUSED_DOCUMENTS
from lineage.readers.shapes import Entries
from lineage.readers.yaml_document import Value


@contextmanager
def parsing(diagnostics: Diagnostics) -> Iterator[Diagnostics]:
    """Collects faults, and takes each that has no class for a SpecParseError."""
    own = Diagnostics()
    with own.collecting():
        yield own
    diagnostics.add(*(replace(one, code=one.code or SpecParseError.__name__) for one in own))


@contextmanager
def guarding(diagnostics: Diagnostics) -> Iterator[None]:
    """Collects a fault. In a rule or a check, a wrong name or bad SQL is a GuardrailError."""
    own = Diagnostics()
    with own.collecting():
        yield
    for found in own:
        is_named = issubclass(CLASSES.get(found.code, Refusal), (GuardrailError, TypeCheckError))
        diagnostics.add(found if is_named else replace(found, code=GuardrailError.__name__))


def read_documents(
    values: Iterable[Value], diagnostics: Diagnostics
) -> tuple[dict[str, list[Entries]], list[Value]]:
    """The documents by kind, and those that could not be read."""
    found: dict[str, list[Entries]] = {kind: [] for kind in DOCUMENTS}
    unread = []
    for value in values:
        keys = {key.text(): key for key, _ in value.pairs()}
        stated = (kind for kind in (*DOCUMENTS, *REFUSED_DOCUMENTS) if f"{kind}_version" in keys)
        kind = next(stated, None) or max(
            DOCUMENTS, key=lambda k: len(keys.keys() & DOCUMENTS[k].keys)
        )
        if kind in REFUSED_DOCUMENTS:
            message, at = f"a {kind} document is not supported", keys[f"{kind}_version"].location
            diagnostics.error(message, at, REFUSED_DOCUMENTS[kind])
            continue
        unread.append(value)
        with diagnostics.collecting():
            found[kind].append(DOCUMENTS[kind].read(value, diagnostics))
            unread.pop()
    return found, unread
