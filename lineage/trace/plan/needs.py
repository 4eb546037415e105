"""Which columns of its inputs an operator needs in order to give some of its own."""

from collections.abc import Set

from lineage.trace.plan.operators import Combine, Join, Source
from lineage.trace.plan.rows import Rows
from lineage.trace.plan.variables import Variable, variables


def needed(rows: Rows, wanted: Set[Variable], steering: bool) -> set[Variable]:
    """With `steering`, what decides the rows counts too, as it does inside a subquery."""
    computed = rows.computed
    found = {variable for variable in wanted if variable not in computed}
    found |= variables(computed[variable] for variable in wanted if variable in computed)
    if steering:
        found |= variables(rows.deciding)
    if isinstance(rows, Combine):
        for branch in rows.giving:
            pairs = zip(rows.outputs, branch.outputs, strict=True)
            found.update(theirs for ours, theirs in pairs if ours in wanted)
    elif isinstance(rows, Join):
        for side in reversed(rows.sides):
            if side.free:
                found |= outer_needs(side, found.intersection(side.columns), steering)
    return found


def outer_needs(rows: Rows, wanted: Set[Variable], steering: bool) -> set[Variable]:
    """The columns of enclosing queries that these columns are made of."""
    if isinstance(rows, Source):
        return set(rows.free) if wanted else set()
    found = needed(rows, wanted, steering)
    for source in rows.inputs:
        if source.free:
            found |= outer_needs(source, found.intersection(source.columns), steering)
    return found & rows.free
