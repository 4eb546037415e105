"""User-defined functions that came, went or changed, with the columns that call them."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain

from sqlglot import Dialect, TokenType
from sqlglot.errors import TokenError

from lineage.graph.core import Node
from lineage.graph.formulas import sql_text
from lineage.graph.plan.changes import Change, ChangeClass, Finding
from lineage.graph.plan.fingerprints import Fingerprint, combine, signature
from lineage.graph.plan.shapes import fingerprint_of, shape_of
from lineage.graph.plan.versions import Version
from lineage.graph.walks import reachable
from lineage.model import Function
from lineage.sql.explicit import explicit_body


class _Functions:
    def __init__(self, version: Version) -> None:
        self._version = version
        self.by_signature = {signature(one): one for one in version.project.functions}
        self.fingerprints = {name: self._of(one) for name, one in self.by_signature.items()}

    def callers(self, name: str) -> tuple[Node, ...]:
        """The columns and rows that call it, directly or through other functions."""
        names = reachable([name], self._direct_callers)
        nodes = self._version.fingerprints.items()
        calling = (node for node, found in nodes if not found.calls.isdisjoint(names))
        return tuple(chain.from_iterable(map(self._version.recomputed, calling)))

    def _direct_callers(self, name: str) -> Iterator[str]:
        return (caller for caller, found in self.fingerprints.items() if name in found.calls)

    def _of(self, function: Function) -> Fingerprint:
        if function.body is None:
            words = list(_words(function.definition, function))
            return combine(*words[words.index("(") if "(" in words else 0 :])
        body = shape_of(explicit_body(function, self._version.project), is_final=False).whole()
        defaults = (fingerprint_of(p.default) if p.default else "" for p in function.parameters)
        return combine(body, function.strict, *defaults)


def _words(text: str, function: Function) -> Iterator[str]:
    """The tokens of a definition, and of its body if that is in a language like SQL."""
    try:
        tokens = Dialect.get_or_raise(function.dialect).tokenize(text)
    except TokenError:
        yield text
        return
    for token in tokens:
        if token.token_type is TokenType.HEREDOC_STRING and function.language.endswith("sql"):
            yield from _words(token.text, function)
        elif token.token_type.name.endswith(("STRING", "IDENTIFIER")):
            yield f"'{token.text}"
        else:
            yield token.text.lower()


def function_changes(old: Version, new: Version) -> Iterator[Finding]:
    was, now = _Functions(old), _Functions(new)
    for name, function in now.by_signature.items():
        change = Change(ChangeClass.RESTATING, f"function:{name}", "", None, function.location)
        before = was.by_signature.get(name)
        if before is None:
            added = replace(change, change_class=ChangeClass.ADDITIVE, detail="function added")
            yield Finding(added, now.callers(name))
        elif (before.returns, before.returns_set) != (function.returns, function.returns_set):
            shown = replace(change, before=_result(before), after=_result(function))
            retyped = replace(shown, change_class=ChangeClass.BREAKING, detail="result changed")
            yield Finding(retyped, now.callers(name), backfill=None)
        elif was.fingerprints[name].digest != now.fingerprints[name].digest:
            shown = replace(change, before=_body(before), after=_body(function))
            yield Finding(replace(shown, detail="body changed"), now.callers(name), backfill=None)
    for name in was.by_signature:
        if name not in now.by_signature:
            dropped = Change(ChangeClass.BREAKING, f"function:{name}", "function dropped")
            yield Finding(dropped, was.callers(name), in_old=True)


def _result(function: Function) -> str:
    return f"{'SETOF ' * function.returns_set}{function.returns}"


def _body(function: Function) -> str:
    return sql_text(function.body, function) if function.body else ""
