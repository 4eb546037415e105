"""The layer of each model, by the words in its name, folders, schema and tags."""

import re
from collections.abc import Iterable

from lineage.model import Layer
from lineage.readers.dbt.manifest import Manifest, Node

_SILVER = """
    base clean cleaned cleansed helper helpers input int intermediate interim landing prep raw
    scratch source sources src stage staged staging stg temp tmp util utilities utils
"""
_GOLD = """
    agg analytics core curated datamart datamarts dim dimension dimensions dims dm fact facts fct
    final mart marts obt presentation published report reporting reports rpt serving
"""
_WORDS = dict.fromkeys(_SILVER.split(), Layer.SILVER) | dict.fromkeys(_GOLD.split(), Layer.GOLD)
_PREFIXES = frozenset({"agg", "base", "dim", "fact", "fct", "int", "mart", "rpt", "src", "stg"})
_COMMON = frozenset({"analytics", "base", "clean", "core", "final", "input", "landing", "source"})
_MEDALS = {layer.value: layer for layer in Layer}


def conventional_layers(manifest: Manifest) -> dict[Node, Layer]:
    """Staging and intermediate models are Silver, and marts are Gold.

    A model that no word marks is a mart if a consumer reads it, if it ends the lineage, or if it is
    built on marked models in a package that marks no marts. The graph's shape decides the rest.
    """
    nodes = manifest.nodes
    built = [n for n in nodes.values() if n.resource in ("model", "snapshot") and not n.is_input]
    marked = {node: layer for node in built if (layer := _marked(node))}
    with_marts = {node.entry.package_name for node in marked if marked[node] is Layer.GOLD}
    exposed = {key for one in manifest.consumers.values() for key in one.depends_on.nodes}
    read = {key for node in built for key in node.depends_on}
    staged = {key for n in marked if _words(n.entry.name)[:1] == ["stg"] for key in n.depends_on}
    layers = dict(marked)
    for node in built:
        if node in marked or node.is_as_compiled or node.entry.config.materialized == "ephemeral":
            continue
        parents = [nodes[key] for key in node.depends_on if key in nodes]
        is_last = node.key not in read and any(not p.is_input for p in parents)
        is_beyond = any(p in marked for p in parents) and node.key not in staged
        if (
            node.key in exposed
            or is_last
            or (is_beyond and node.entry.package_name not in with_marts)
        ):
            layers[node] = Layer.GOLD
    return layers


def _marked(node: Node) -> Layer | None:
    """The nearest word decides: `marts/claims/staging` is staging."""
    entry = node.entry
    if node.is_as_compiled:
        return None
    folders = node.path.split("/")[-2:0:-1]
    labels = [*folders, entry.config.schema, *entry.all_tags]
    # A package may put its own name first, as in `claims__stg_lines`.
    prefixes = [word for part in entry.name.split("__") for word in _words(part)[:1]]
    by_name = _first((word for word in prefixes if word in _PREFIXES), _WORDS)
    words = [word for label in labels for word in _telling(label)]
    if medal := _first(words, _MEDALS):
        return medal
    if node.resource == "snapshot" or by_name is Layer.SILVER:
        return Layer.SILVER
    of_folders = (word for folder in folders for word in _telling(folder))
    return _first(of_folders, _WORDS) or by_name or _first(words, _WORDS)


def _telling(label: str) -> list[str]:
    """Last first: `marts_stage` is a stage. `core_web_vitals` and `input_costs` are subjects."""
    words = _words(label)
    return [*words[-1:], *(word for word in reversed(words[:-1]) if word not in _COMMON)]


def _words(text: str) -> list[str]:
    return re.findall(r"[a-z]+", text.lower())


def _first(words: Iterable[str], layers: dict[str, Layer]) -> Layer | None:
    return next((layers[word] for word in words if word in layers), None)
