"""Text in, model out. Nothing outside this package knows a model language."""

from lineage.readers.load import load_project

__all__ = ["load_project"]
