"""Each table's final name, written into the queries that read it."""

from collections import Counter, defaultdict
from collections.abc import Iterator

from lineage.model import TableKind, table_name
from lineage.readers.sql.cursor import Name
from lineage.readers.sql.script import Draft, Reference, Script
from lineage.sql.names import point_at, table_references


class Naming:
    """Names leave out the database, unless that would make one table of two."""

    def __init__(self, script: Script) -> None:
        self._script = script
        self.drafts = _surviving(script)
        databases: defaultdict[tuple[str, str], set[str]] = defaultdict(set)
        for draft in self.drafts:
            for name in (draft.name, *(reference.name for reference in draft.references())):
                databases[self._key(name)].add(script.key(name.database))
        in_functions = list(_with_database_in_functions(script))
        for reference in in_functions:
            databases[self._key(reference.name)].add(script.key(reference.name.database))
        self._clashing = {key for key, found in databases.items() if len(found - {""}) > 1}
        self._versions: dict[Draft, int] = {}
        counts: Counter[Name] = Counter()
        for draft in self.drafts:
            if draft.replaced:
                counts[draft.name] += 1
                self._versions[draft] = counts[draft.name]
        for reference in in_functions:
            self.write(reference)

    def _key(self, name: Name) -> tuple[str, str]:
        return self._script.key(name.schema or "public"), self._script.key(name.relation)

    def _parts(self, name: Name) -> tuple[str | None, str]:
        if name.database and self._key(name) in self._clashing:
            return f"{name.database}.{name.schema or 'public'}", name.relation
        return name.schema or None, name.relation

    def of_draft(self, draft: Draft) -> tuple[str | None, str]:
        """Schema and relation. An earlier table of the same name is numbered: `staging__1`."""
        schema, relation = self._parts(draft.name)
        version = self._versions.get(draft)
        return (
            None if schema == "public" else schema,
            f"{relation}__{version}" if version else relation,
        )

    def of_reference(self, reference: Reference) -> str:
        draft = self._script.target(reference)
        return table_name(*(self.of_draft(draft) if draft else self._parts(reference.name)))

    def write(self, reference: Reference) -> None:
        """Make a query's table node spell the final name."""
        node, draft = reference.node, self._script.target(reference)
        assert node is not None
        schema, relation = self.of_draft(draft) if draft else self._parts(reference.name)
        is_hidden = draft and not schema and reference.search_path
        node.meta["database"] = reference.name.database
        point_at(node, "public" if is_hidden else schema, relation)


def _with_database_in_functions(script: Script) -> Iterator[Reference]:
    """Linking finds a body's other tables by their schemas alone."""
    for function in script.functions.values():
        for node in table_references(function.body, script.dialect) if function.body else ():
            if database := node.catalog or node.meta_get("database"):
                name = Name(database, node.db, node.name)
                yield Reference(name, function.location, function.search_path, None, node)


def _surviving(script: Script) -> list[Draft]:
    """The tables that exist in the end, and the earlier ones from which they took rows."""
    kept = {d for d in script.drafts if d.is_there}
    kept.update(filter(None, map(script.target, script.named_by_gaps)))
    stack = list(kept)
    while stack:
        draft = stack.pop()
        for reference in draft.references():
            old = reference.draft
            if old and old.replaced and draft.kind is not TableKind.TABLE and not draft.replaced:
                reference.draft = None  # a view reads whatever has the name
            source = script.target(reference)
            if source and source not in kept:
                kept.add(source)
                stack.append(source)
    return [draft for draft in script.drafts if draft in kept]
