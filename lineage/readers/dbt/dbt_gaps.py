"""What no compiled SQL shows: Python models, refs that are not compiled in, and hooks."""

import re
from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache

from lineage.model import EdgeKind, Gap, Read, Table, table_name
from lineage.model.dbt_meta import checksum_of
from lineage.readers.dbt.jinja_branches import ASIDE, bare, pieces
from lineage.readers.dbt.manifest import Node
from lineage.readers.dbt.manifest_format import JINJA_TAG, REFERENCE, Ref
from lineage.readers.dbt.properties import foreign_key_targets
from lineage.readers.dbt.relation_names import RelationNames
from lineage.readers.sql.cursor import Name
from lineage.readers.sql.names_in_code import mentions_in_text

_DOTTED = r'[\w"`-]+(?:\.[\w"`]+){1,2}'
_QUERIES = re.compile(r"\b(run_query|statement|adapter\.execute)\s*\(")
_COMMENT = re.compile(
    r"(?P<kept>\{\{.*?\}\}|\{%.*?%\}|'[^'\n]*'|(?:--|/\*)\s*depends.on[^\n]*)"
    r"|--(?:(?!\{%)[^\n])*|/\*(?:(?!\{%).)*?\*/",
    re.DOTALL | re.IGNORECASE,
)
_STAR = re.compile(r"(select|distinct|[.,])\s*\*")


def possible_parents(node: Node, relations: RelationNames) -> list[Node]:
    """The parents that dbt knows of, and the nodes named in code that it did not compile."""
    code = node.entry.raw_code
    if node.is_python:
        names = re.findall(_DOTTED, code)
    else:
        found = re.finditer(rf"(?i)\b(?:from|join)\s+({_DOTTED})", ASIDE.sub("", code))
        names = [one[1] for one in found if one[0] not in node.code]
    return [*relations.parents(node), *filter(None, (relations.node_named(n, node) for n in names))]


def model_gaps(node: Node, unseen: Mapping[str, Node], relations: RelationNames) -> Iterator[Gap]:
    """`unseen` has the tables that the node depends on, and that no query of its own names."""
    name = relations.name(node)
    reads = tuple(
        name
        for name, parent in unseen.items()
        if not (_is_only_for_keys(node, parent, relations) or _is_only_for_names(node, parent))
        and not _is_commented_out(node, parent)
    )
    if node.is_uncompiled:
        reason = f"the manifest has no compiled SQL for {node.name}, so only its inputs are known"
        fix = (
            "`dbt parse` and `--select` leave it out: run `dbt docs generate` on the whole project"
        )
    elif node.is_input:
        reason = f"{name} is a model of another project, so only its inputs are known"
        fix = "add that project's manifest with another -m"
    elif node.is_python:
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
    yield Gap(node.location, reason, fix, reads, (name,), checksum=checksum_of(node.entry.raw_code))


def catalog_gap(table: Table, names: list[str]) -> Gap:
    return Gap(
        table.location,
        f"the catalog has columns that the SQL of {table.name} does not give: {', '.join(names)}",
        "if they are gone, build the model and run `dbt docs generate` again",
        writes=(table.name,),
        changes_rows=False,
        columns=tuple((table.name, name) for name in names),
    )


def cycle_gaps(relations: RelationNames) -> Iterator[Gap]:
    for source, model in relations.earlier.items():
        name, later = relations.name(source), relations.name(model)
        reason = f"{name} is {later} as an earlier run left it, and {later} is built from it"
        yield Gap(
            source.location,
            reason,
            "to follow its columns, take the source out of that cycle",
            (later,),
            (name,),
        )


def fault_gaps(node: Node, relations: RelationNames) -> Iterator[Gap]:
    """Each fault is given once."""
    reads = tuple(map(relations.name, relations.parents(node))) if node.faults else ()
    writes = (relations.name(node),) if node.is_table else ()
    while node.faults:
        yield Gap.of_error(node.faults.pop(), node.location, reads=reads, writes=writes)


def other_branch_reads(table: Table, node: Node, parents: Iterable[Table]) -> Iterator[Read]:
    """The columns that only the uncompiled branch of an `is_incremental()` names.

    The table holds the rows of both branches, and dbt compiles one.
    """
    if "is_incremental" not in node.entry.raw_code:
        return
    text = " ".join(_uncompiled(node)).lower()
    words, has_star = set(re.findall(r"\w+", text)), _STAR.search(text)
    known = {(read.table, read.column) for read in table.all_reads}
    for parent in parents:
        for column in parent.columns:
            is_named = has_star or words.issuperset(re.findall(r"\w+|\*", column.name.lower()))
            if is_named and not column.hidden and (parent.name, column.name) not in known:
                yield Read(parent.name, column.name, EdgeKind.FILTER, uncertain=True)


def _uncompiled(node: Node) -> list[str]:
    """The texts under `is_incremental()` that the compiled SQL lacks, if it has the others."""
    compiled = "".join(bare(node.code).split())
    lacking, others = [], []
    for piece in (piece for piece in pieces(node.entry.raw_code) if piece.is_sql):
        is_compiled = "".join(piece.text.split()) in compiled
        if "is_incremental" not in piece.conditions:
            others.append(is_compiled)
        elif not is_compiled:
            lacking.append(piece.text)
    return lacking if any(others or [True]) else []


def _is_commented_out(node: Node, parent: Node) -> bool:
    """dbt follows a `ref` in a SQL comment too. After `depends_on`, that is meant."""
    code = node.entry.raw_code if node.code and not node.is_python else ""
    rest = _COMMENT.sub(lambda found: found["kept"] or " ", code)
    calls = (sum(map(parent.is_meant_by, REFERENCE.findall(text))) for text in (code, rest))
    return bool(next(calls)) and not next(calls) and not _QUERIES.search(code)


def _is_only_for_names(node: Node, parent: Node) -> bool:
    """Each `ref` of it goes to a macro that asks for its columns' names, and runs no query."""
    found = pieces(node.entry.raw_code if node.code and not node.is_python else "")
    uses = [one for one in found if any(map(parent.is_meant_by, REFERENCE.findall(one.text)))]
    codes = ["".join((*use, *_macros(use.text, node))) for use in uses]
    is_listed = all("get_columns_in_relation" in c and "is_incremental" not in c for c in codes)
    return bool(uses) and is_listed and not any(map(_QUERIES.search, (node.entry.raw_code, *codes)))


def _is_only_for_keys(node: Node, parent: Node, relations: RelationNames) -> bool:
    """dbt counts the `to` of a foreign key as one more `ref` or `source`: two, in a version."""
    entry, times = parent.entry, 1 if node.entry.version == "" else 2
    if any(map(parent.is_meant_by, REFERENCE.findall(node.entry.raw_code))):
        return False
    if parent.resource == "source":
        calls = node.entry.sources.count([entry.source_name, entry.name])
    else:
        refs = (Ref("".join(r[-1:])) if isinstance(r, list) else r for r in node.entry.refs)
        names = [(ref.name, str(ref.version or entry.latest_version)) for ref in refs]
        calls = names.count((entry.name, str(entry.version)))
    return 0 < calls <= times * foreign_key_targets(node, relations).count(parent)


_mentions = lru_cache(maxsize=256)(mentions_in_text)
"""Many hooks call the same macros."""
_HOLE = "unknown_jinja"
_STRING = re.compile(r"""([^'"]*)(['"])(.*?)(?<!\\)\2""", re.DOTALL)
_VERB = re.compile(
    r"(?<!\.)\b(alter|call|copy|create|delete|exec|execute|insert|into|merge|truncate|update)\s",
    re.IGNORECASE,
)
_NAME = r"""(?:\{\{.*?\}\}|[\w."`])+"""
_OTHER_SPELLINGS = {
    rf"\balter\s+table\s+({_NAME})\s+swap\s+with\s+({_NAME})": (
        r"insert into \1 select * from \2; insert into \2 select * from \1"
    ),
    rf"(^|;)\s*select\s+(?!pg_catalog)(?={_NAME}\.\w+\s*\()": r"\1 call ",
    r"(^|;)\s*replace\s+table\b": r"\1 create table",
}
"""Statements that move data without one of those verbs."""
_ROUTINE = re.compile(
    r"\bcreate\s+(or\s+replace\s+)?(function|procedure)\b[^;$]*(\$\w*\$).*?\3",
    re.DOTALL | re.IGNORECASE,
)
"""Its body runs only when it is called."""
_PROSE = re.compile(
    r"\{#|\{[{%][-+\s]*(do\s+)?(log|print|exceptions\.\w+)\s*\((?!.*run_query)", re.DOTALL
)
"""A comment or a message, whose words are no SQL."""


def hook_gaps(node: Node, relations: RelationNames) -> Iterator[Gap]:
    own = [relations.name(node)] if node.is_table else []
    for kind, hook in _hooks(node):
        codes = [hook, *_macros(hook, node)]
        texts = [sql for code in codes for sql in _sql_in(code, node, relations)]
        reads, writes = _names_in(texts, node.dialect)
        if not writes:
            continue
        verb = next(_VERB.findall(t)[0] for t in texts if _names_in([t], node.dialect)[1]).upper()
        if verb == "INTO" and not reads:
            continue  # a table of constants
        verb = "SELECT INTO" if verb == "INTO" else verb
        # A name that Jinja builds is taken for one that the hook is given.
        given = [relations.referred(call) for code in codes for call in REFERENCE.findall(code)]
        possible = [*own, *map(relations.name, filter(None, given))]
        subject = f"a {kind} of {own[0]}" if own else f"the hook {node.name}"
        yield Gap(
            node.location,
            f"the {verb} in {subject} is not followed",
            "to see the data that it moves, write it as a model",
            _tables(reads, possible, node, relations),
            _tables(writes, possible, node, relations),
            checksum=checksum_of("\n".join(codes)),
        )


def _hooks(node: Node) -> list[tuple[str, str]]:
    if node.is_operation:
        return [("", node.entry.raw_code or node.entry.raw_sql)]
    config = node.entry.config
    kinds = {"pre-hook": config.pre_hooks, "post-hook": config.post_hooks}
    hooks = [
        (kind, hook if isinstance(hook, str) else hook.sql)
        for kind, listed in kinds.items()
        for hook in listed
    ]
    hooks += [("sql_header", config.sql_header)] if config.sql_header else []
    return hooks if hooks and not node.is_as_compiled else []


def _macros(hook: str, node: Node) -> list[str]:
    """The code of the macros that it calls, directly or not, but for dbt's own."""
    macros = node.manifest.document.macros
    called = set(re.findall(r"(\w+)\s*\(", "".join(JINJA_TAG.findall(hook))))
    keys = [key for name in sorted(called) for key in node.manifest.macro_keys.get(name, ())]
    for key in keys:
        keys += [k for k in macros[key].depends_on.macros if k in macros and k not in keys]
    return [macros[key].macro_sql for key in keys if not key.startswith("macro.dbt.")]


def _sql_in(code: str, node: Node, relations: RelationNames) -> Iterator[str]:
    """The texts that could change a table."""
    for text in _with_verbs(code):
        if _VERB.search(sql := JINJA_TAG.sub(lambda tag: _rendered(tag[0], node, relations), text)):
            yield sql


@lru_cache(maxsize=256)
def _with_verbs(code: str) -> list[str]:
    for pattern, plain in _OTHER_SPELLINGS.items():
        code = re.sub(pattern, plain, code, flags=re.IGNORECASE)
    tags = (tag for tag in JINJA_TAG.findall(code) if not _PROSE.match(tag))
    return list(filter(_VERB.search, (code, *map(_strings_of, tags))))


def _names_in(texts: list[str], dialect: str) -> tuple[list[Name], list[Name]]:
    """The tables that are read, and those that are written."""
    reads: list[Name] = []
    writes: list[Name] = []
    hole = Name.of([_HOLE])
    for sql in texts:
        found = _mentions(_ROUTINE.sub("", sql), dialect)
        reads += found.reads + [hole] * bool(found.reads_any or found.runs)
        writes += found.writes + [hole] * bool(found.writes_any or found.runs)
        # Most definitions in a hook are keys, indexes and settings.
        writes += found.defines if found.reads or found.drops_or_renames else []
    return reads, writes


def _strings_of(tag: str) -> str:
    """SQL may also stand there, as in `run_query("delete from " ~ this)`."""
    text = ""
    for between, _, string in _STRING.findall(f"{tag}''"):
        text += (f"{_HOLE} " if set(between) & set("~+") else ";") + string
    return text


def _rendered(tag: str, node: Node, relations: RelationNames) -> str:
    inside, entry = tag[2:-2].strip("-+ \n\t"), node.entry
    if not tag.startswith("{{"):
        return " "
    if inside == "this" and node.is_table:
        return relations.in_sql(node)
    if REFERENCE.fullmatch(inside) and (other := relations.referred(inside)):
        return relations.in_sql(other)
    known = {
        "target.database": node.manifest.database,
        "target.schema": node.manifest.schema,
        "this.database": entry.database,
        "this.schema": entry.schema,
        **dict.fromkeys(("this.identifier", "this.name", "this.table"), entry.alias),
    }
    return known.get(inside) or _HOLE


def _tables(
    names: list[Name], possible: list[str], node: Node, relations: RelationNames
) -> tuple[str, ...]:
    tables: list[str] = []
    for name in names:
        is_built = _HOLE in str(name).lower()
        tables += possible if is_built else [table_name(*relations.written(name, node))]
    return tuple(dict.fromkeys(tables))
