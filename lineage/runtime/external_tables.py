"""TEMPORARY, until its importers have moved."""

from lineage.readers.database import with_external_columns as described

__all__ = ["described"]
