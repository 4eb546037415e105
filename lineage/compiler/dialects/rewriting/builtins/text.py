"""Text, patterns and bytes."""

import re

from lineage.compiler.dialects.refusal import Unsupported
from lineage.compiler.dialects.rewriting.builtins import formats
from lineage.compiler.dialects.rewriting.casts import output, to_text
from lineage.compiler.dialects.rewriting.patterns import Pattern, replacement, translate
from lineage.compiler.dialects.rewriting.site import SAME, Rule, Site, Table
from lineage.compiler.dialects.rewriting.templates import constant, text_literal
from lineage.model.datatype import TEXT


def subject_of(site: Site) -> str:
    """The first operand; a char(n) is matched with its padding."""
    wanted = site.wanted[0]
    return output(site.given[0]) if wanted and wanted.name == "char" else "$1"


def escape_of(site: Site) -> str:
    escape = constant(site.escape) if site.escape else "\\"
    if escape is None:
        raise Unsupported("a computed ESCAPE", "write it as a literal")
    return escape


def _like(site: Site) -> str:
    pattern, escape = constant(site.operands[1]), escape_of(site)
    subject, word = subject_of(site), "LIKE" if site.name == "~~" else "ILIKE"
    if not escape or (pattern is not None and escape not in pattern):
        return f"{subject} {word} $2"
    return f"{subject} {word} $2 ESCAPE {text_literal(escape)}"


def pattern_of(site: Site, flags_at: int = 3, *, extracts: bool = True) -> Pattern:
    flags = site.text(flags_at) if len(site.operands) >= flags_at else ""
    allowed = "gic" if site.name in ("regexp_replace", "regexp_matches") else "ic"
    if flags.strip(allowed):
        raise Unsupported(f"{site.name} with the flags {flags}", f"use only {', '.join(allowed)}")
    ignore_case = flags.replace("g", "").endswith("i") or site.name == "~*"
    return translate(site.text(2), ignore_case, extracts=extracts, every="g" in flags)


def _matches(site: Site) -> str:
    return f"regexp_matches({subject_of(site)}, {pattern_of(site, extracts=False).sql})"


def _substring_of_pattern(site: Site) -> str:
    pattern = pattern_of(site)
    return f"regexp_extract_all($1, {pattern.sql}, {min(pattern.groups, 1)})[1]"


def _replace(site: Site) -> str:
    pattern = pattern_of(site, 4)
    new = text_literal(replacement(site.text(3), pattern.groups))
    if pattern.every:
        pattern.must_advance()
        return f"regexp_replace($1, {pattern.sql}, {new}, 'g')"
    return f"regexp_replace($1, {pattern.sql}, {new})"


def _all_matches(site: Site) -> str:
    """A list that holds, for each match, the list of its groups."""
    pattern = pattern_of(site)
    if pattern.every:
        pattern.must_advance()
    numbers = range(1, pattern.groups + 1) or [0]
    groups = ", ".join(f"regexp_extract_all($1, {pattern.sql}, {n})" for n in numbers)
    members = ", ".join(f"_match[{at}]" for at in range(1, len(numbers) + 1))
    matches = f"list_transform(list_zip({groups}), lambda _match: [{members}])"
    if site.name == "regexp_match":
        return f"{matches}[1]"
    return matches if pattern.every else f"{matches}[1:1]"


def _with_pattern(template: str) -> Rule:
    def rule(site: Site) -> str:
        pattern = pattern_of(site)
        pattern.must_advance()
        return template.replace("$2", pattern.sql)

    return rule


def _substring(site: Site) -> str:
    start, *length = (site.whole(number) for number in range(2, len(site.operands) + 1))
    if start and start > 0 and all(count is not None and count >= 0 for count in length):
        return "substring($*)"
    return "lineage.substr($*)" if length else "substring($1, CASE WHEN $2 < 1 THEN 1 ELSE $2 END)"


def _pad(site: Site) -> str:
    fill = constant(site.operands[2]) if len(site.operands) > 2 else " "
    if fill:
        return f"@($1, $2, {text_literal(fill)})"
    return "CASE WHEN $3 = '' THEN left($1, if($2 < 0, 0, $2)) ELSE @($1, $2, $3) END"


def _concatenate(site: Site) -> str:
    """`||` with an operand that is not text casts it."""
    site.wanted = [None, None]
    return " || ".join(site.holes(lambda datatype: to_text(datatype) if datatype else output(None)))


def _format(site: Site) -> str:
    values = iter(site.holes(output, 2))
    parts = []
    for part in filter(None, re.split(r"(%.?)", site.text(1), flags=re.DOTALL)):
        value = next(values, None) if part == "%s" else None
        if part.startswith("%") and part != "%%" and not value:
            raise Unsupported(f"format with {part} here", "give one operand for each %s")
        parts.append(value or text_literal("%" if part == "%%" else part))
    return f"concat({', '.join(parts) or text_literal('')})"


def _encoding(**templates: str) -> Rule:
    def rule(site: Site) -> str:
        name = site.text(2).lower().replace("-", "")
        if name not in templates:
            raise Unsupported(f"{site.name} with {site.text(2)}", f"use {' or '.join(templates)}")
        return templates[name]

    return rule


def _text_of(site: Site) -> str:
    site.wanted = [TEXT]
    return "$1"


RULES: Table = {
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
    "substring: text, text": _substring_of_pattern,
    "regexp_substr: text, text": lambda site: f"regexp_extract_all($1, {pattern_of(site).sql})[1]",
    "regexp_replace: text, text, text": _replace,
    "regexp_replace: text, text, text, text": _replace,
    "regexp_match regexp_matches": _all_matches,
    "regexp_count: text, text": _with_pattern("CAST(len(regexp_extract_all($1, $2)) AS INTEGER)"),
    "regexp_split_to_array regexp_split_to_table": _with_pattern("string_split_regex($1, $2)"),
    "to_char: int|numeric|double precision, text": formats.number_to_char,
    "to_hex: integer": "lower(to_hex((CAST($1 AS BIGINT) + 4294967296) % 4294967296))",
    "to_hex: bigint": "lower(to_hex($1))",
    "md5: bytea": SAME,
    "sha256: bytea": "unhex(sha256($1))",
    "length octet_length: bytea": "CAST(octet_length($1) AS INTEGER)",
    "encode: bytea, text": _encoding(hex="lower(hex($1))"),
    "convert_to: text, text": _encoding(utf8="encode($1)"),
}
