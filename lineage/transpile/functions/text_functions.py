"""Text, patterns and bytes."""

import re
from collections.abc import Sequence
from dataclasses import replace

from lineage.model.datatype import TEXT
from lineage.transpile.expressions.casts import output, to_text
from lineage.transpile.expressions.function_calls import SAME, CallSite, Rule, RuleTable
from lineage.transpile.functions import format_functions
from lineage.transpile.quoting import text_literal
from lineage.transpile.regex import Pattern, replacement, translate
from lineage.transpile.templates import constant, within
from lineage.transpile.unsupported import Unsupported

_CUT = "\ufdd1"
"""Unicode keeps it out of texts, for a program's own use."""


def subject_of(site: CallSite) -> str:
    """The first operand; a char(n) is matched with its padding."""
    wanted = site.wanted[0]
    return output(site.given[0]) if wanted and wanted.name == "char" else "$1"


def escape_of(site: CallSite) -> str:
    escape = constant(site.escape) if site.escape else "\\"
    if escape is None:
        raise Unsupported("a computed ESCAPE", "write it as a literal")
    return escape


def _like(site: CallSite) -> str:
    pattern, escape = constant(site.operands[1]), escape_of(site)
    subject, word = subject_of(site), "LIKE" if site.name == "~~" else "ILIKE"
    if not escape or (pattern is not None and escape not in pattern):
        return f"{subject} {word} $2"
    return f"{subject} {word} $2 ESCAPE {text_literal(escape)}"


def pattern_of(site: CallSite, flags_at: int = 3) -> Pattern:
    flags = site.text(flags_at) if len(site.operands) >= flags_at else ""
    allowed = "gic" if site.name in ("regexp_replace", "regexp_matches") else "ic"
    if flags.strip(allowed):
        raise Unsupported(f"{site.name} with the flags {flags}", f"use only {', '.join(allowed)}")
    ignore_case = flags.replace("g", "").endswith("i") or site.name == "~*"
    return translate(site.text(2), ignore_case=ignore_case, every="g" in flags)


def _matches(site: CallSite) -> str:
    return pattern_of(site).matches(subject_of(site))


def extracted(group: str) -> Rule:
    """Given a template for the group `$3` of the first match of `$2`."""

    def rule(site: CallSite) -> str:
        pattern = pattern_of(site)
        number = min(pattern.groups, 1) if site.name == "substring" else 0
        pattern.must_agree([number])
        return pattern.applied(lambda *given: group_of(group, number, *given))

    return rule


def group_of(template: str, number: int, text: str, sql: str, found: str) -> str:
    return within(found, within(template, text, sql, str(number)))


def _replace(site: CallSite) -> str:
    pattern = pattern_of(site, 4)
    new = replacement(site.text(3), pattern.groups)
    pattern.must_agree([int(n) for n in re.findall(r"\\(.)", new) if n.isdecimal()])
    rest = text_literal(new) + ", 'g'" * pattern.every
    return pattern.applied(
        lambda text, sql, found: within(found, f"regexp_replace({text}, {sql}, {rest})")
    )


def listed_groups(pattern: Pattern) -> Sequence[int]:
    """What regexp_match gives."""
    numbers = range(1, pattern.groups + 1) or [0]
    pattern.must_agree(numbers)
    return numbers


def _all_matches(site: CallSite) -> str:
    """A list that holds, for each match, the list of its groups."""
    pattern = pattern_of(site)
    numbers = listed_groups(pattern)

    def call(text: str, sql: str, found: str) -> str:
        groups = ", ".join(f"regexp_extract_all({text}, {sql}, {n})" for n in numbers)
        members = ", ".join(within(found, f"_match[{at}]") for at in range(1, len(numbers) + 1))
        matches = f"list_transform(list_zip({groups}), lambda _match: [{members}])"
        if site.name == "regexp_match":
            return f"{matches}[1]"
        return matches if pattern.every else f"{matches}[1:1]"

    return pattern.applied(call)


def _for_every_match(site: CallSite) -> Pattern:
    pattern = replace(pattern_of(site), every=True)
    pattern.must_agree()
    return pattern


def _count(site: CallSite) -> str:
    return _for_every_match(site).applied(
        lambda text, sql, _: f"CAST(len(regexp_extract_all({text}, {sql})) AS INTEGER)"
    )


def _split(site: CallSite) -> str:
    pattern = _for_every_match(site)

    def call(text: str, sql: str, found: str) -> str:
        if not pattern.has_anchors:
            return f"string_split_regex({text}, {sql})"
        # DuckDB's own function takes the end of each match for the start of the text.
        marked = within(found, f"regexp_replace({text}, {sql}, '{_CUT}', 'g')")
        return f"string_split({marked}, '{_CUT}')"

    return pattern.applied(call)


def _substring(site: CallSite) -> str:
    start, *length = (site.whole(number) for number in range(2, len(site.operands) + 1))
    if start and start > 0 and all(count is not None and count >= 0 for count in length):
        return "substring($*)"
    return "lineage.substr($*)" if length else "substring($1, CASE WHEN $2 < 1 THEN 1 ELSE $2 END)"


def _pad(site: CallSite) -> str:
    fill = constant(site.operands[2]) if len(site.operands) > 2 else " "
    if fill:
        return f"@($1, $2, {text_literal(fill)})"
    return "CASE WHEN $3 = '' THEN left($1, CASE WHEN $2 < 0 THEN 0 ELSE $2 END) ELSE @($*) END"


def _concatenate(site: CallSite) -> str:
    """`||` with an operand that is not text casts it."""
    site.wanted = [None, None]
    return " || ".join(site.holes(lambda datatype: to_text(datatype) if datatype else output(None)))


def _format(site: CallSite) -> str:
    values = iter(site.holes(output, 2))
    parts = []
    for part in filter(None, re.split(r"(%.?)", site.text(1), flags=re.DOTALL)):
        value = next(values, None) if part == "%s" else None
        if part.startswith("%") and part != "%%" and not value:
            raise Unsupported(f"format with {part} here", "give one operand for each %s")
        parts.append(value or text_literal("%" if part == "%%" else part))
    return f"concat({', '.join(parts) or text_literal('')})"


def _encoding(**templates: str) -> Rule:
    def rule(site: CallSite) -> str:
        name = site.text(2).lower().replace("-", "")
        if name not in templates:
            raise Unsupported(f"{site.name} with {site.text(2)}", f"use {' or '.join(templates)}")
        return templates[name]

    return rule


def _text_of(site: CallSite) -> str:
    site.wanted = [TEXT]
    return "$1"


RULES: RuleTable = {
    "||: text, text": SAME,
    "||: any, text": _concatenate,
    "||: text, any": _concatenate,
    "text": _text_of,
    "concat": lambda site: f"concat({', '.join(site.holes(output))})",
    "concat_ws": lambda site: f"concat_ws($1, {', '.join(site.holes(output, 2))})",
    "format": _format,
    "length char_length character_length: text|char": "CAST(length($1) AS INTEGER)",
    "octet_length: text|char": lambda site: f"CAST(strlen({subject_of(site)}) AS INTEGER)",
    "lower md5 ascii: text": SAME,
    "upper: text": "lineage.upper($1)",
    "initcap: text": "lineage.initcap($1)",
    "reverse: text": "array_to_string(list_reverse(string_split($1, '')), '')",
    "chr: int": "CASE WHEN $1 = 0 THEN error('null character not permitted') ELSE chr($1) END",
    "normalize: text": "nfc_normalize($1)",
    "btrim: text": "trim($1, ' ')",
    "btrim: text, text": "trim($1, $2)",
    "ltrim rtrim: text": "@($1, ' ')",
    "ltrim rtrim starts_with: text, text": SAME,
    "left right repeat: text, int": SAME,
    "lpad rpad": _pad,
    "replace translate: text, text, text": SAME,
    "strpos: text, text": "CAST(strpos($1, $2) AS INTEGER)",
    "substr substring: text, int": _substring,
    "substr substring: text, int, int": _substring,
    "overlay: text, text, int": "lineage.splice($1, $2, $3, length($2))",
    "overlay: text, text, int, int": "lineage.splice($*)",
    "split_part: text, text, int": "lineage.split_part($*)",
    "string_to_array string_to_table: text, text": "lineage.split($1, $2)",
    "string_to_array string_to_table: text, text, text": (
        "list_transform(lineage.split($1, $2), lambda _item: nullif(_item, $3))"
    ),
    "~~ ~~*: text|char, text": _like,
    "~ ~* regexp_like: text|char, text": _matches,
    "regexp_like: text, text, text": _matches,
    "substring regexp_substr: text, text": extracted("regexp_extract_all($1, $2, $3)[1]"),
    "regexp_replace: text, text, text": _replace,
    "regexp_replace: text, text, text, text": _replace,
    "regexp_match regexp_matches": _all_matches,
    "regexp_count: text, text": _count,
    "regexp_split_to_array regexp_split_to_table": _split,
    "to_char: int|numeric|double precision, text": format_functions.number_to_char,
    "to_hex: integer": "lower(to_hex((CAST($1 AS BIGINT) + 4294967296) % 4294967296))",
    "to_hex: bigint": "lower(to_hex($1))",
    "md5: bytea": SAME,
    "sha256: bytea": "unhex(sha256($1))",
    "length octet_length: bytea": "CAST(octet_length($1) AS INTEGER)",
    "encode: bytea, text": _encoding(hex="lower(hex($1))"),
    "convert_to: text, text": _encoding(utf8="encode($1)"),
}
