"""The entity language: entities, mappings, quality rules, marts and metrics."""

from lineage.readers.entities.keys import json_schema
from lineage.readers.entities.lowering import read

__all__ = ["json_schema", "read"]
