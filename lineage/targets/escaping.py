"""Users' names and text, made safe for file names, YAML and Jinja."""

import re
from hashlib import sha256

import yaml

from lineage.model import Diagnostic, LineageError, Location

UNSUPPORTED = "UnsupportedByTarget"

_PLAIN = re.compile(r"[a-z_][a-z0-9_]{0,119}")
_JINJA = re.compile(r"\{(?=[{%#])|\r")


def unsupported(message: str, location: Location | None, fix: str) -> LineageError:
    return LineageError(Diagnostic(message, location, fix, code=UNSUPPORTED))


def is_plain(name: str) -> bool:
    return bool(_PLAIN.fullmatch(name))


def safe_name(name: str) -> str:
    """An identifier that also serves as a file's name on any system.

    >>> safe_name("people"), safe_name("../People")
    ('people', 'people_e04e2411')
    """
    if is_plain(name):
        return name
    readable = re.sub(r"[^a-z0-9]+", "_", name.lower())[:60].strip("_")
    digest = sha256(name.encode(errors="surrogatepass")).hexdigest()[:8]
    return f"{readable if is_plain(readable) else f'_{readable}'}_{digest}"


class Names:
    """Hands out safe names, each once."""

    def __init__(self, *reserved: str) -> None:
        self._taken = set(reserved)

    def claim(self, *parts: str | None) -> str:
        name = wanted = safe_name("_".join(filter(None, parts)))
        number = 1
        while name in self._taken:
            name = f"{wanted}_{(number := number + 1)}"
        self._taken.add(name)
        return name


def jinja_text(text: str) -> str:
    """A template that renders as `text`."""
    return _JINJA.sub(lambda found: f"{{{{ {found[0]!r} }}}}", text)


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: object) -> bool:
        return True

    def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
        super().increase_indent(flow, indentless=False)

    def represent_text(self, text: str) -> yaml.ScalarNode:
        # YAML 1.2 takes more for a number than PyYAML does, and fewer characters for a line break.
        style = "|" if "\n" in text else "'" if re.match(r"[-+.]?\d", text) else None
        style = style if text.replace("\n", "").isprintable() else '"'
        return self.represent_scalar("tag:yaml.org,2002:str", str(text), style)


_Dumper.add_representer(str, _Dumper.represent_text)
_Dumper.add_multi_representer(str, _Dumper.represent_text)


def yaml_text(document: object) -> str:
    return yaml.dump(document, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=1000)


Entry = dict[str, object]
"""A mapping in YAML."""


def filled(**entries: object) -> Entry:
    """The entries that are not empty."""
    return {key: value for key, value in entries.items() if value}
