"""PostgreSQL's regular expressions in the syntax of RE2, which DuckDB uses."""

import re
from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import cache

from lineage.transpile.regex.longest_match import disagreements
from lineage.transpile.regex.parse_regex import (
    BOUNDARIES,
    TOKEN,
    WORD,
    Characters,
    Group,
    Node,
    Repeat,
    can_be_empty,
    captures,
    parse,
    pattern_sql,
    refusal,
    walk,
)
from lineage.transpile.templates import within

_MARK = "\ufdd0"
"""Unicode keeps it out of texts, for a program's own use."""

# RE2 knows only the boundaries of ASCII words. So each character is put in a frame, of `a` if it
# belongs to a word and of spaces if not, and the pattern is made to match whole frames.
_FRAME = f"[a ]{_MARK}{{}}[a ]"
_FRAMED = (
    rf"regexp_replace(regexp_replace($1, '(?s).', ' {_MARK}\0 ', 'g'), "
    rf"{pattern_sql(f' {_MARK}({WORD.source()}) ')}, 'a{_MARK}\1a', 'g')"
)
_UNFRAMED = rf"regexp_replace($1, '(?s){_FRAME.format('(.)')}', '\1', 'g')"
_SIGNS = {(0, None): "*", (1, None): "+", (0, 1): "?"}

Call = Callable[[str, str, str], str]
"""From SQL for the text and the pattern, and a template for text that is found, to a template."""


@cache
def _disagreement(tree: Group, groups: tuple[int, ...]) -> str | None:
    return next(disagreements(tree, groups), None)


@dataclass(frozen=True)
class Pattern:
    written: str
    tree: Group
    every: bool = False

    @property
    def groups(self) -> int:
        return len(captures(self.tree))

    @property
    def has_anchors(self) -> bool:
        return any(isinstance(node, str) for node in walk(self.tree))

    def must_advance(self) -> None:
        """The engines move on differently after an empty match."""
        if can_be_empty(self.tree):
            raise refusal(self.written, "it can match empty text", "use + in place of *")

    def must_agree(self, groups: Collection[int] = ()) -> None:
        """For where it matters what is matched, and what these groups take of that."""
        if self.every:
            self.must_advance()
        if why := _disagreement(self.tree, tuple(groups)):
            fix = "put the longer alternative first, or use a class such as [^,]* for a repeat"
            raise refusal(self.written, why, fix)

    def applied(self, call: Call, subject: str = "$1") -> str:
        """All the letters make a large pattern, which text in ASCII is spared."""
        nodes = list(walk(self.tree))
        if any(node in BOUNDARIES for node in nodes):
            framed = self._sql(lambda one: f"(?:{_FRAME.format(one.source())})")
            if can_be_empty(self.tree):  # it could match inside a frame
                raise refusal(self.written, "it can match empty text", "use + in place of *")
            general = call(within(_FRAMED, subject), framed, _UNFRAMED)
        else:
            general = call(subject, self._sql(Characters.source), "$1")
            if not any(isinstance(node, Characters) and node.classes for node in nodes):
                return general
        plain = call(subject, self._sql(lambda one: one.source(for_ascii=True)), "$1")
        return f"CASE WHEN strlen($1) = length($1) THEN {plain} ELSE {general} END"

    def matches(self, subject: str) -> str:
        return self.applied(lambda text, sql, _: f"regexp_matches({text}, {sql})", subject)

    def _sql(self, write: Callable[[Characters], str]) -> str:
        def branches(group: Group) -> str:
            return "|".join("".join(map(source, branch)) for branch in group.branches)

        def source(node: Node) -> str:
            if isinstance(node, Group):
                return f"({'' if node.number else '?:'}{branches(node)})"
            if isinstance(node, Repeat):
                return source(node.body) + _quantifier(node)
            return node if isinstance(node, str) else write(node)

        return pattern_sql(f"(?s){branches(self.tree)}")


def _quantifier(node: Repeat) -> str:
    counts = node.least if node.least == node.most else f"{node.least},{node.most or ''}"
    return (_SIGNS.get((node.least, node.most)) or f"{{{counts}}}") + "?" * bool(node.is_lazy)


def translate(pattern: str, *, ignore_case: bool = False, every: bool = False) -> Pattern:
    return Pattern(pattern, parse(pattern, ignore_case), every)


def replacement(text: str, groups: int) -> str:
    def escape(found: re.Match[str]) -> str:
        if found[1] in ("&", "\\"):
            return r"\0" if found[1] == "&" else found[0]
        if found[1] and found[1] in "123456789":
            return found[0] if int(found[1]) <= groups else ""
        return "\\" + found[0]

    return re.sub(r"\\(.?)", escape, text, flags=re.DOTALL)


def from_similar(pattern: str) -> str:
    """The regular expression that SIMILAR TO means."""
    wildcards = {"%": ".*", "_": ".", ".": r"\.", "^": r"\^", "$": r"\$"}
    return "^(?:" + "".join(wildcards.get(token, token) for token in TOKEN.findall(pattern)) + ")$"
