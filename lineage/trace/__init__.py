"""A cell back to its records, and a record forward to its rows."""

import sys
from types import ModuleType
from typing import Any


class _Package(ModuleType):
    """Importing this package binds `lineage.trace`, which is also the name of the function."""

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        from lineage.trace.cell import trace

        return trace(*args, **kwargs)


sys.modules[__name__].__class__ = _Package
