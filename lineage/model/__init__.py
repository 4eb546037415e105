"""The frozen values that readers produce and everything else consumes.

Start at `Project` and `Table`. masking/ holds no values: it hides secrets in their messages.
"""

# ruff: noqa: F401
# mypy: implicit-reexport
from lineage.model.datatype import DataType, array_of
from lineage.model.diagnostics import (
    Diagnostic,
    Diagnostics,
    LineageError,
    Location,
    did_you_mean,
    fault,
)
from lineage.model.edges import Derivation, EdgeKind, Read, RowRule
from lineage.model.loading import Loading
from lineage.model.project import Domain, Function, Gap, Parameter, Project
from lineage.model.table import (
    UNKNOWN_COLUMNS,
    Column,
    ForeignKey,
    Index,
    Layer,
    Table,
    TableKind,
    Validation,
    table_name,
)
