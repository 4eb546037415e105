"""Telling a model, even a faulty one, from the other YAML of a repository."""

import re
from collections.abc import Iterable, Iterator
from difflib import get_close_matches

from lineage.readers.definitions import SourceFile
from lineage.readers.yaml import Value

_KINDS = "spec mapping metrics marts catalog steps imports exports exposures retrieval"
_VERSIONS = [f"{kind}_version" for kind in _KINDS.split()]
ENTITY_KEY = re.compile(rf"\b({'|'.join(_VERSIONS)})\b")
_OF_TABLES = ("columns", "create", "children", "primary_key", "invalid.records")
_OF_ENTITY_SPECS = {
    "entities": ("fields", "grain"),
    "marts": ("grain", "base", "measures"),
    "metrics": ("additivity", "agg", "grain"),
}
_IN_BROKEN_TEXT = re.compile(
    rf"(?ms)^\W?({'|'.join(_VERSIONS)}|cwlVersion)\b|^\s+tables\b\s*:?\s*$(?!\s*-).*\b(columns|create)\b"
)


def language_of(file: SourceFile, keys: dict[str, Value]) -> str:
    if "cwlVersion" in keys or file.name.lower().endswith(".cwl"):
        return "cwl"
    if any(map(ENTITY_KEY.fullmatch, keys)):
        return "entities"
    # One that lacks its version key gets that fault, unless the word is the name of a domain.
    telling = (keys[word] for word in ("entities", "target", "metrics", "marts") if word in keys)
    is_entities = any(value.tag != "map" or "tables" not in value.mapping() for value in telling)
    return "entities" if is_entities else "domain"


def is_meant_as_model(file: SourceFile, documents: list[Value]) -> bool:
    """It has the shape of one, give or take a misspelt key. Without documents, the text tells."""
    if file.name.lower().endswith(".cwl"):
        return True
    return any(map(_has_shape, documents)) if documents else bool(_IN_BROKEN_TEXT.search(file.text))


def _has_shape(document: Value) -> bool:
    keys = _entries(document)
    if any(get_close_matches(key, [*_VERSIONS, "cwlVersion"], cutoff=0.9) for key in keys):
        return True
    if {"source", "target", "fields"} <= keys.keys():
        return True
    for word, inner in _OF_ENTITY_SPECS.items():
        specs = (spec for group in _near(document, [word]) for spec in _entries(group).values())
        if any(_entries(spec).keys() & inner for spec in specs):
            return True
    for domain in (document, *keys.values()):  # the domain's name may have been left out
        for group in _near(domain, ["tables"]):
            tables = _entries(group).values()
            if any(any(_near(table, _OF_TABLES)) for table in tables):
                return True
            is_bare = group.tag in ("map", "null") and all(one.tag == "null" for one in tables)
            if is_bare and domain is not document and len(keys) == 1:
                return True
    return False


def _entries(value: Value) -> dict[str, Value]:
    pairs = value.pairs() if value.tag == "map" else []
    return {key.text(): one for key, one in pairs if key.tag == "str"}


def _near(value: Value, words: Iterable[str]) -> Iterator[Value]:
    entries = _entries(value).items()
    return (one for key, one in entries if get_close_matches(key.lower(), words, cutoff=0.8))
