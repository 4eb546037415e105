"""Rendering a script's Jinja. Every line keeps its number, and a loop's repeats share its lines."""

import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from jinja2 import StrictUndefined, meta, nodes
from jinja2.sandbox import SandboxedEnvironment

from lineage.model.masking.secrets_in_text import HIDDEN

_OUTPUT = re.compile(r"\{\{[-+\s]*([A-Za-z_][\w.]*)((?!\}\}).)*\}\}", re.DOTALL)
_MAY_BE_UNSET = re.compile(r"\b(default|defined)\b|\bvar\s*\(")
_CAPTURED = (nodes.AssignBlock, nodes.CallBlock, nodes.FilterBlock, nodes.Macro)
_LINE = re.compile(r"\0(\d+)\0|\n")
_ITEM = re.compile(r"(?:'[^']*'|\([^()]*\)|[^,])+")
_LONGEST = 5_000_000
_JINJA = SandboxedEnvironment(
    undefined=StrictUndefined,
    extensions=["jinja2.ext.do", "jinja2.ext.loopcontrols"],
    finalize=lambda value: str(value).lower() if isinstance(value, bool) else value,
)


def rendered(text: str, values: Mapping[str, str], without_comments: Callable[[str], str]) -> str:
    """The text as it is if it cannot be rendered, as when a condition names no given variable."""
    try:
        tree = _JINJA.parse(_with_unknown_outputs_kept(text, values))
        _mark_lines(tree)
        parts, size = [], 0
        for part in _JINJA.from_string(tree).generate(_context(values)):
            parts.append(part)
            if (size := size + len(part)) > _LONGEST:
                return text
    except Exception:  # a template may raise anything, and its statements then become gaps
        return text
    lines, (first, *rest) = [""], _LINE.split("".join(parts))
    for number, part in zip([None, *rest[::2]], [first, *rest[1::2]], strict=True):
        lines += [""] * (int(number or 0) - len(lines))
        lines[-1] = f"{without_comments(lines[-1])} {part}" if lines[-1] else part
    return "\n".join(lines)


def _with_unknown_outputs_kept(text: str, values: Mapping[str, str]) -> str:
    """As Airflow's `'{{ ds }}'`, which decides no lineage."""
    free = meta.find_undeclared_variables(_JINJA.parse(text))

    def kept(tag: re.Match[str]) -> str:
        path = f"{tag[1]}."
        is_given = any(path.startswith(f"{name}.") or name.startswith(path) for name in values)
        is_unknown = path.partition(".")[0] in free and not is_given
        is_kept = is_unknown and not _MAY_BE_UNSET.search(tag[0])
        return f"{{% raw %}}{tag[0]}{{% endraw %}}" if is_kept else tag[0]

    return _OUTPUT.sub(kept, text)


def _mark_lines(parent: nodes.Node) -> None:
    """Put its number at the start of each line. Text that filters may work on stays as it is."""
    for node in parent.iter_child_nodes():
        if isinstance(node, nodes.TemplateData):
            first, *rest = node.data.split("\n")
            node.data = first + "".join(f"\0{n}\0{s}" for n, s in enumerate(rest, node.lineno + 1))
        elif not isinstance(node, _CAPTURED):
            _mark_lines(node)


def _context(values: Mapping[str, str]) -> dict[str, Any]:
    context: dict[str, Any] = {}
    for path, text in values.items():
        *groups, name = path.split(".")
        group = context
        for key in groups:
            group = group.setdefault(key, {})
        group[name] = f"${{{path}}}" if text == HIDDEN else _typed(text)

    def var(name: str, default: object = StrictUndefined()) -> object:
        return context.get(name, default)

    return {"var": var} | context


def _typed(text: str) -> object:
    if text.lower() in ("true", "false"):
        return text.lower() == "true"
    return int(text) if re.fullmatch(r"0|-?[1-9]\d*", text) else _Text(text)


class _Text(str):
    """A variable is text, so a list is its parts between commas."""

    __slots__ = ()

    def __iter__(self) -> Iterator[str]:
        return (item.strip() for item in _ITEM.findall(self))

    def __len__(self) -> int:
        return len(_ITEM.findall(self))

    def __contains__(self, item: object) -> bool:
        return str(item) in (list(self) if len(self) > 1 else str(self))
