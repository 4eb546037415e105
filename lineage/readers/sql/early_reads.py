"""A table has one set of rows, so copying it between two of its inserts is a gap."""

from collections.abc import Iterator, Mapping

from lineage.model import Gap, TableKind
from lineage.readers.sql.script import Draft, Fill


def early_reads(names: Mapping[Draft, str]) -> Iterator[Gap]:
    """`names` has the final name of each table of the model."""
    for draft, name in names.items():
        for fill in draft.fills if draft.kind is TableKind.TABLE else ():
            for source in _sources(fill) if fill.number and not fill.is_empty else ():
                if source is not draft and source in names and (later := _next(fill, source)):
                    yield Gap(
                        fill.location,
                        f"{name} reads {names[source]} before the INSERT at line "
                        f"{later.location.line} adds to it, and earlier states are not followed",
                        "move this statement after that INSERT, or insert into a second table",
                        reads=(names[source],),
                        writes=(name,),
                        checksum=names[source],
                    )


def _sources(fill: Fill) -> list[Draft]:
    """Through views too."""
    found = list(dict.fromkeys(r.draft for r in fill.references if r.draft))
    for draft in found:
        read = draft.references() if draft.kind is TableKind.VIEW or draft.partition else ()
        found += {r.draft: None for r in read if r.draft and r.draft not in found}
    return found


def _next(fill: Fill, source: Draft) -> Fill | None:
    """The next insert of the fill's file into a source that already had rows."""
    placed = [(f, f.number < (fill.number or 0)) for f in source.fills if f.number is not None]
    own = [(f, before) for f, before in placed if f.location.file == fill.location.file]
    has_rows = any(before and not f.is_empty for f, before in placed)
    return next((f for f, before in own if has_rows and not before), None)
