"""The tables that the patterns of a federation's `from` match."""

import fnmatch
import glob
import re
from collections.abc import Collection

from lineage.model import (
    Diagnostics,
    did_you_mean,
    fault,
    table_name,
)
from lineage.readers.domain import fragments
from lineage.readers.domain.fields import Fields
from lineage.readers.shapes import name_in
from lineage.readers.yaml_document import Value


def is_federation(create: Fields) -> bool:
    if "from" not in create:
        return False
    return create["from"].tag == "seq" or bool(re.fullmatch(r"[^\s(]*\*\S*", create.text("from")))


def matching_tables(
    create: Fields, schema: str | None, names: Collection[str], diagnostics: Diagnostics
) -> list[str]:
    """Those of `names` that `from` matches and `exclude` does not, in alphabetical order."""
    patterns = {pattern: _matches(pattern, schema, names) for pattern in create.each("from")}
    matches = {name for found in patterns.values() for name in found}
    for pattern in create.each("exclude"):
        matches -= set(_matches(pattern, "*", matches)) | set(_matches(pattern, None, matches))
    if not matches:
        written = ", ".join(pattern.text() for pattern in patterns)
        fix = did_you_mean(written, names, "correct the patterns, or add the tables' model with -m")
        if any(patterns.values()):
            fix = '"exclude" leaves out every match; shorten it'
        raise fault(f'no table matches "{written}"', create["from"].location, fix)
    for pattern, found in patterns.items():
        if not found and "*" not in pattern.text():
            fix = did_you_mean(
                pattern.text(),
                names,
                "add its model with -m, or end the name with * if it may be missing",
            )
            diagnostics.warn(f'no table is named "{pattern.text()}"', pattern.location, fix)
    return sorted(matches)


def _matches(pattern: Value, own_schema: str | None, names: Collection[str]) -> list[str]:
    """A pattern without a schema looks in the domain's, then the default one, then all others."""
    schema, relation = fragments.schema_and_relation(name_in(pattern))
    for place in [schema] if schema else [own_schema, None, "*"]:
        whole = table_name(place, relation)
        escaped = "*".join(map(glob.escape, whole.split("*")))
        match = re.compile(fnmatch.translate(escaped), re.IGNORECASE).match
        if found := [name for name in names if match(name) and ("." in name) == ("." in whole)]:
            return found
    return []
