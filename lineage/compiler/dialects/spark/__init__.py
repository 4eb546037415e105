"""Spark SQL, in its default ANSI mode."""

import re

from sqlglot import exp

from lineage.compiler.dialects.inlining import Inlining
from lineage.compiler.dialects.refusal import Owner
from lineage.compiler.dialects.rewriting.templates import QUOTED
from lineage.compiler.dialects.spark.reshaping import PASSES
from lineage.compiler.dialects.spark.writer import SparkWriter


class Spark(Inlining):
    name = "spark"
    writer = SparkWriter
    passes = PASSES
    is_standard = True  # sqlglot's Spark would rewrite our trees again

    def sql(self, tree: exp.Expr, owner: Owner = None) -> str:
        """Standard SQL, with Spark's quotes."""
        return re.sub(QUOTED, lambda found: _requoted(found[0]), super().sql(tree, owner))


def _requoted(quoted: str) -> str:
    text = quoted[1:-1].replace(quoted[0] * 2, quoted[0])
    return text_literal(text) if quoted[0] == "'" else quoted_name(text)


def quoted_name(name: str) -> str:
    return "`" + name.replace("`", "``") + "`"


def text_literal(text: str) -> str:
    """Spark would put a setting or an environment variable in the place of `${name}`."""
    escaped = re.sub(r"['\\]", r"\\\g<0>", text)
    return "'" + escaped.replace("${", r"$\u007B") + "'"
