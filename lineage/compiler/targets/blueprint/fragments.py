"""SQL whose table names are left open, since each tool has its own way to write them."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from uuid import uuid4

from sqlglot import exp

from lineage.compiler import trees
from lineage.compiler.dialects import Dialect
from lineage.model import Table
from lineage.sql.names import name_of, table_references

# A dialect renders parts of a tree as it goes, so a name must pass through it as a word.
MARK = f"t{uuid4().hex[:16]}_"
_MARKED = re.compile(rf"{MARK}(\d+)")


@dataclass(frozen=True, slots=True)
class Sql:
    parts: tuple[str | Table, ...]

    @property
    def tables(self) -> list[str]:
        return list(dict.fromkeys(part.name for part in self.parts if isinstance(part, Table)))

    def text(self, reference: Callable[[Table], str], escape: Callable[[str], str] = str) -> str:
        return "".join(escape(p) if isinstance(p, str) else reference(p) for p in self.parts)


def written(tree: exp.Expr, owner: Table, dialect: Dialect) -> Sql:
    """Takes over the tree. Raises LineageError for what the engine cannot express."""
    known, read = dialect.project.tables, list[Table]()
    for node in list(table_references(tree, owner.dialect)):
        if table := known.get(name_of(node)):
            if not node.alias:
                node.set("alias", exp.TableAlias(this=node.this.copy()))
            node.set("this", trees.name(f"{MARK}{len(read)}"))
            node.set("db", None)
            node.set("catalog", None)
            read.append(table)
    pieces = _MARKED.split(dialect.sql(tree, owner))
    return Sql(tuple(read[int(piece)] if at % 2 else piece for at, piece in enumerate(pieces)))
