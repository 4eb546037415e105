"""What a model reads that no SQL shows: a Python model, or a ref that is not compiled in."""

import re
from collections.abc import Iterable, Iterator, Mapping

from lineage.model import EdgeKind, Gap, Read, Table
from lineage.model.dbt_meta import checksum_of
from lineage.readers.dbt.entries import JINJA_TAG
from lineage.readers.dbt.keys import foreign_key_targets
from lineage.readers.dbt.manifest import Node
from lineage.readers.dbt.naming import Naming

_DOTTED = r'[\w"`-]+(?:\.[\w"`]+){1,2}'
_ASIDE = re.compile(r"\{#.*?#\}|\{\{[-\s]*config\(.*?\)[-\s]*\}\}", re.DOTALL)
"""Comments, and hooks, which have gaps of their own."""
_STAR = re.compile(r"(select|distinct|[.,])\s*\*")


def possible_parents(node: Node, naming: Naming) -> list[Node]:
    """Those that dbt knows of, and those whose names are written where no SQL is compiled."""
    code = node.entry.raw_code
    if node.is_python:
        names = re.findall(_DOTTED, code)
    else:
        found = re.finditer(rf"(?i)\b(?:from|join)\s+({_DOTTED})", _ASIDE.sub("", code))
        names = [one[1] for one in found if one[0] not in node.code]
    return [*naming.parents(node), *filter(None, (naming.node_named(n, node) for n in names))]


def model_gaps(node: Node, unseen: Mapping[str, Node], naming: Naming) -> Iterator[Gap]:
    """`unseen` has the tables that the node depends on, and that no query of its own names."""
    name = naming.name(node)
    reads = tuple(n for n, parent in unseen.items() if not _is_only_for_keys(node, parent, naming))
    if node.is_python:
        reason = f"{name} is a Python model, so only the tables that it reads are known"
        fix = "write it in SQL to see the lineage of its columns"
    elif reads:
        reason = (
            f"{name} depends on {', '.join(reads)} in a way that its compiled SQL does not show"
        )
        fix = (
            "if a branch of `is_incremental()` hides it, run `dbt compile --full-refresh`; "
            "otherwise read it in the model's SQL, or remove the ref"
        )
    else:
        return
    checksum = checksum_of(node.entry.raw_code)
    yield Gap(node.location, reason, fix, reads, (name,), checksum=checksum)


def other_branch_reads(table: Table, node: Node, parents: Iterable[Table]) -> Iterator[Read]:
    """The columns that only the uncompiled branch of an `is_incremental()` names.

    The table holds the rows of both branches, and dbt compiles one.
    """
    if "is_incremental" not in node.entry.raw_code:
        return
    text = " ".join(_uncompiled(node)).lower()
    words, has_star = set(re.findall(r"\w+", text)), _STAR.search(text)
    reads = (*table.row_reads, *(read for column in table.columns for read in column.reads))
    known = {(read.table, read.column) for read in reads}
    for parent in parents:
        for column in parent.columns:
            is_named = has_star or words.issuperset(re.findall(r"\w+|\*", column.name.lower()))
            if is_named and not column.hidden and (parent.name, column.name) not in known:
                yield Read(parent.name, column.name, EdgeKind.FILTER, uncertain=True)


def _uncompiled(node: Node) -> list[str]:
    """The texts under `is_incremental()` that the compiled SQL lacks, if it has the others."""
    compiled = "".join(node.code.split())
    conditions: list[str] = []
    lacking, others = [], []
    for part in filter(str.strip, JINJA_TAG.split(node.entry.raw_code)):
        keyword = re.match(r"\{%[-+\s]*(\w+)", part)
        if keyword and keyword[1] == "if":
            conditions.append(part)
        elif keyword and conditions:
            conditions[-1:] = [] if keyword[1] == "endif" else [conditions[-1] + part]
        elif not JINJA_TAG.match(part):
            is_compiled = "".join(part.split()) in compiled
            if "is_incremental" not in "".join(conditions):
                others.append(is_compiled)
            elif not is_compiled:
                lacking.append(part)
    return lacking if any(others or [True]) else []


def _is_only_for_keys(node: Node, parent: Node, naming: Naming) -> bool:
    """dbt counts the `to` of a foreign key as one more call of `ref` or `source`."""
    entry = parent.entry
    if parent.resource == "source":
        calls = node.entry.sources.count([entry.source_name, entry.name])
    else:
        names = [ref[-1:] if isinstance(ref, list) else [ref.name] for ref in node.entry.refs]
        calls = names.count([entry.name])
    return 0 < calls <= foreign_key_targets(node, naming).count(parent)
