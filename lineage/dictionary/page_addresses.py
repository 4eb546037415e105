"""Where each page lives, relative to the dictionary's folder."""

import re
import sys
from functools import lru_cache
from hashlib import sha256
from typing import TYPE_CHECKING

from lineage.graph import Node

if TYPE_CHECKING:
    from lineage.model.dbt_nodes import Consumer
    from lineage.model.routine import Routine

FOLDER = "dictionary"
TABLES = "tables/"
DEFAULT_SCHEMA = "public"

_PLAIN = re.compile(r"[a-z0-9_.]{1,200}")
# Servers hide a name that starts with a dot, Windows drops one at the end, and an index file
# would take the place of its table's page.
_MISLEADING = re.compile(r"\..*|.*\.|index\.(?:html|md)")
_WINDOWS_DEVICE = re.compile(r"(?:con|prn|aux|nul|com\d|lpt\d)(?:\..*)?")


@lru_cache(maxsize=100_000)
def slug(name: str) -> str:
    """A folder's name. No plain name has a hyphen, so none can be another name's slug.

    >>> slug("bene_id"), slug("Bene ID")
    ('bene_id', 'bene_id-ed87f6e245')
    """
    is_device = sys.platform == "win32" and _WINDOWS_DEVICE.fullmatch(name)
    if _PLAIN.fullmatch(name) and not (is_device or _MISLEADING.fullmatch(name)):
        return name
    readable = re.sub(r"[^a-z0-9]+", "_", name.lower())[:60].strip("_") or "_"
    return f"{readable}-{sha256(name.encode(errors='surrogatepass')).hexdigest()[:10]}"


@lru_cache(maxsize=100_000)
def folder_of(node: Node) -> str:
    table = f"{TABLES}{slug(node.table)}/"
    return table if node.column is None else f"{table}{slug(node.column)}/"


def consumer_folder(consumer: "Consumer") -> str:
    return f"consumers/{slug(consumer.unique_id)}/"


def routine_folder(routine: "Routine") -> str:
    return f"routines/{slug(routine.name)}/"


def schema_folder(schema: str | None) -> str:
    return f"schemas/{slug(schema or DEFAULT_SCHEMA)}/"
