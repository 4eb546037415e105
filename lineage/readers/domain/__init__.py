"""The reader of Dorieh's domain language."""

from lineage.readers.domain.domains import read
from lineage.readers.domain.keys import json_schema

__all__ = ["json_schema", "read"]
