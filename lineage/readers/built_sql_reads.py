"""For a run: a function that builds its query as it runs may read any table of the model."""

from dataclasses import replace

from lineage.model import Gap, Project
from lineage.readers.link_tables import in_building_order
from lineage.sql.dependencies import upstream


def with_any_table_read(project: Project) -> Project:
    """Its callers come after all tables that are not made from them, and in their own order.

    A script's steps are gone by then, so with those the callers stay refused.
    """
    names = {function.name for function in project.functions if function.reads_any}
    if not names or project.script_steps:
        return project
    tables = dict(project.tables)
    callers = [name for name, table in tables.items() if names.intersection(table.calls)]
    callers.sort(key=lambda name: tables[name].location)
    places = {name: at for at, name in enumerate(tables)}  # foreign keys may form a cycle
    before = {n: [i for i in t.inputs if places[i] < places[n]] for n, t in tables.items()}
    behind = {name: upstream([name], project) for name in tables}

    def made_without(later: list[str]) -> tuple[str, ...]:
        return tuple(name for name in tables if behind[name].isdisjoint(later))

    for at, name in enumerate(callers):
        before[name] += made_without(callers[at:])
        inputs = {*tables[name].inputs, *before[name]}
        tables[name] = replace(tables[name], inputs=tuple(sorted(inputs)))
    read = made_without(callers)
    functions = [
        replace(one, reads=read) if one.reads_any and {*one.reads} <= {*read} else one
        for one in project.functions
    ]
    refused = {one.name for one in functions if one.reads_any and one.reads is not read}

    def allowed(gap: Gap) -> Gap:
        runs = gap.function in names - refused and not gap.is_error
        return replace(gap, changes_rows=False) if runs else gap

    return replace(
        project,
        tables=in_building_order(tables, before),
        functions=tuple(functions),
        gaps=tuple(map(allowed, project.gaps)),
    )
