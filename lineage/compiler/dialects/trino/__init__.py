"""Trino's SQL, for `lineage compile`."""

from lineage.compiler.dialects.inlining import Inlining
from lineage.compiler.dialects.trino.reshaping import PASSES
from lineage.compiler.dialects.trino.writer import TrinoWriter


class Trino(Inlining):
    name = "trino"
    writer = TrinoWriter
    passes = PASSES
