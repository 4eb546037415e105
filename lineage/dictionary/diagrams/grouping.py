"""Giving each table its place from left to right, and folding the tables that crowd a place."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping
from os.path import commonprefix
from typing import NamedTuple

from lineage.dictionary.diagrams.atlas import Atlas
from lineage.model import Layer

_REACH = 12
"""A folded diagram keeps this many ranks on each side of its focus."""


class Group(NamedTuple):
    """The tables of one box."""

    tables: tuple[str, ...]
    rank: int
    title: str
    members: tuple[str, ...]
    """Each table's name, without what the title already says."""


def group_tables(
    atlas: Atlas,
    tables: Collection[str],
    links: Iterable[tuple[str, str]],
    focus: str | None,
    most_in_rank: int | None,
) -> list[Group]:
    """The boxes of a diagram, left to right. Without `most_in_rank`, one for each table."""
    ranks = _ranks(atlas, tables, links)
    if most_in_rank is not None:
        ranks = _within_reach(atlas, ranks, focus)
    by_rank = defaultdict(list)
    for name in sorted(tables):
        by_rank[ranks[name]].append(name)
    return [
        _group(atlas, names, place)
        for place, rank in enumerate(sorted(by_rank))
        for names in _fold(atlas, by_rank[rank], focus, most_in_rank)
    ]


def _ranks(
    atlas: Atlas, tables: Collection[str], links: Iterable[tuple[str, str]]
) -> dict[str, int]:
    """Each table stands to the right of the earlier layers, and of its inputs in its own."""
    inputs = defaultdict(list)
    for source, target in links:
        inputs[target].append(source)
    ranks: dict[str, int] = {}
    lane, first, last = None, 0, -1
    for name in sorted(tables, key=atlas.order.__getitem__):
        if atlas.layers[name] != lane:
            lane, first = atlas.layers[name], last + 1
        ranks[name] = max([first, *(ranks[read] + 1 for read in inputs[name] if read in ranks)])
        last = max(last, ranks[name])
    return ranks


def _within_reach(atlas: Atlas, ranks: Mapping[str, int], focus: str | None) -> dict[str, int]:
    """Put the far tables of each side and layer in one rank."""
    centre = ranks.get(focus or "", _REACH)
    far: dict[tuple[bool, Layer], int] = {}
    return {
        name: rank
        if abs(rank - centre) <= _REACH
        else far.setdefault((rank > centre, atlas.layers[name]), rank)
        for name, rank in ranks.items()
    }


def _fold(atlas: Atlas, names: list[str], focus: str | None, most: int | None) -> list[list[str]]:
    """Fold one rank's yearly tables and then, while it is too full, ever wider sets."""
    if most is None or len(names) == 1:
        return [[name] for name in names]
    keys: tuple[Callable[[str], object], ...] = (
        lambda name: atlas.series.get(name, name),
        lambda name: (atlas.tables[name].schema, atlas.tables[name].relation.split("_")[0]),
        lambda name: atlas.tables[name].schema,
        lambda name: None,
    )
    for key in keys:
        groups = defaultdict(list)
        for name in names:
            groups[name == focus or key(name)].append(name)
        if len(groups) <= most:
            break
    return list(groups.values())


def _group(atlas: Atlas, names: list[str], rank: int) -> Group:
    tables = [atlas.tables[name] for name in names]
    if len(tables) == 1:
        return Group((names[0],), rank, tables[0].relation, ("",))
    if len({table.schema for table in tables}) > 1:
        return Group(tuple(names), rank, "*", tuple(names))
    relations = [table.relation for table in tables]
    stem = commonprefix(relations).rstrip("0123456789")  # noqa: RUF071 (these are not paths)
    return Group(tuple(names), rank, f"{stem}*", tuple(r[len(stem) :] or r for r in relations))
