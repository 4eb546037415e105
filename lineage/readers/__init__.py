"""Text in, model out. Nothing outside this package knows a model language."""

from lineage.readers.load import SQL_DIALECTS, load_project

__all__ = ["SQL_DIALECTS", "load_project"]
