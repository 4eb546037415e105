"""Where each page lives, relative to the dictionary's folder."""

import re
from functools import lru_cache
from hashlib import sha256

from lineage.graph import Node

FOLDER = "dictionary"

# The other plain names would mean another folder, or take the place of their table's page.
_PLAIN = re.compile(r"(?!\.+$|index\.(?:html|md)$)[a-z0-9_.]{1,200}")


@lru_cache(maxsize=100_000)
def slug(name: str) -> str:
    """A folder's name. No plain name has a hyphen, so none can be another name's slug.

    >>> slug("bene_id"), slug("Bene ID")
    ('bene_id', 'bene_id-5c6a1b6a2b')
    """
    if _PLAIN.fullmatch(name):
        return name
    readable = re.sub(r"[^a-z0-9]+", "_", name.lower())[:60].strip("_") or "_"
    return f"{readable}-{sha256(name.encode(errors='surrogatepass')).hexdigest()[:10]}"


def folder_of(node: Node) -> str:
    table = f"tables/{slug(node.table)}/"
    return table if node.column is None else f"{table}{slug(node.column)}/"


def schema_folder(schema: str) -> str:
    return f"schemas/{slug(schema)}/"
