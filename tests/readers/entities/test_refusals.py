import json
from pathlib import Path

import jsonschema
import pytest
import yaml

import lineage
from lineage.readers import load_project
from tests.readers.entities.specs import DEDUPE, entity, mapping, model, rules
from tests.support import MODELS

CASES = Path(__file__).parent / "cases"


def refusal(specs):
    with pytest.raises(lineage.LineageError) as caught:
        load_project(specs if isinstance(specs, dict) else {"model.yaml": specs})
    return caught.value


@pytest.mark.parametrize(
    "case", yaml.safe_load((CASES / "refusals.yaml").read_text()), ids=lambda case: case["name"]
)
def test_recorded_refusals(case, cli, tmp_path):
    for name, text in case["specs"].items():
        (tmp_path / name).write_text(text)
    done = cli("check", "-m", tmp_path)
    assert done.exit_code == 1
    assert f": {case['error']}: " in done.stderr
    error = refusal(case["specs"])
    (found,) = error.diagnostics
    assert found.location.line and found.fix and found.excerpt
    assert [type(one).__name__ for one in error.collected] == [case["error"]]
    assert isinstance(error.collected[0], type(error))
    assert error.source_path == str(found.location)


def meter(kind="string", given=None, *documents, top=None, **more):
    one = {"meter": entity({"x": kind}, **more)}
    return model(one, mapping("meter", {"x": given or {}}), *documents, **(top or {}))


def chain(kind, steps):
    return meter(kind, {"transform": yaml.safe_load(steps)})


def pattern(regex):
    return meter("string", {"quality": [{"rule": "pattern", "regex": regex, "on_fail": "flag"}]})


def expression(expr, name="own"):
    return meter(
        "int", quality=[{"rule": "expression", "name": name, "expr": expr, "on_fail": "flag"}]
    )


def measured(mart=None, **metric):
    total = {"grain": "meter", "additivity": "additive", "agg": "sum", "expr": "x"} | metric
    marts = {"marts_version": 1, "marts": mart or {}}
    return meter("int", {}, {"metrics_version": 1, "metrics": {"total": total}}, marts)


def sourced(*settings):
    """An entity for each of these, all from one source."""
    named = {f"e{at}": one for at, one in enumerate(settings)}
    mappings = (mapping(name, {}, "shared") | one for name, one in named.items())
    return model({name: entity({}) for name in named}, *mappings)


PARSE, GUARD, TYPE = "SpecParseError", "GuardrailError", "TypeCheckError"
WIDE = {"grain": "meter", "base": "meter"}
REFUSED = [
    (meter().replace("mapping_version: 1\n", ""), PARSE, 'lacks the key "mapping_version"'),
    (meter().replace("spec_version: 1\n", ""), PARSE, 'lacks the key "spec_version"'),
    (meter(grants={}), PARSE, 'lacks the key "select"'),
    (meter({"type": "int", "canonical": "x"}), "MissingReference", 'no canonical field "x"'),
    (meter("int", {"recipe": "a", "from": {"x": "$.x"}}), "ResolutionError", 'no "canonical"'),
    (meter("int", {}, {"catalog_version": 1}), PARSE, 'lacks the key "vertical"'),
    (meter("int", rules("not_null", on_fail="repair")), PARSE, 'goes with "repair"'),
    (meter("int", rules("normalize, form: nfc")), PARSE, "is not a string"),
    (meter("string", rules("charset, allow: [U+0062-U+0061]")), PARSE, "not a range"),
    (chain("int", "[{convert: [EUR, USD, x]}]"), GUARD, "no stated currency"),
    (meter(quarantine=None, quarantin={}), PARSE, 'did you mean "quarantine"'),
    (meter().replace("spec_version: 1", "spec_version: 2"), PARSE, "that is 1"),
    (meter().replace("grain: a row", "grain: a\n    grain: b"), PARSE, "is repeated"),
    (meter().replace("grain: a row", "grain: [a"), PARSE, "not valid YAML"),
    (meter("float"), PARSE, '"float" is not allowed'),
    (meter("decimal(39,2)"), PARSE, "there is no decimal(39,2)"),
    (meter("int", {"from": "$.x[0]"}), PARSE, "a path such as"),
    (model({"meter": entity({"*": "int"})}), PARSE, 'cannot be called "*"'),
    (model({"source": entity({})}), PARSE, 'cannot be called "source"'),
    (model({"meter": entity({"_load_id": "int"})}), PARSE, "a column that lineage adds"),
    (model({"m": entity({})}, mapping("m", {}, key=rules("not_null"))), PARSE, 'no key "quality"'),
    (meter("int", rules("range")), PARSE, "no bound"),
    (meter("int", rules("range, min: 2, max: 1")), PARSE, '"min" is above'),
    (chain("decimal(9,2)", "[{to_decimal: [4, 0]}, {multiply: 0.01}]"), PARSE, "must be quoted"),
    (chain("date", "[{parse_date: '%d/%m'}]"), PARSE, "not the format of a date"),
    (chain("timestamp", "[{parse_ts: '%Y %z'}]"), TYPE, 'cannot hold "%z"'),
    (chain("timestamp", "[{parse_ts: ISO8601}, {to_utc: Mars/Base}]"), PARSE, "no time zone"),
    (chain("string", "[{regex_extract: ['(a)', 2]}]"), PARSE, "no group 2"),
    (chain("timestamp", "[{parse_ts: ISO8601}, {to_utc: CET}]"), PARSE, "not an abbreviation"),
    (chain("date", "[{parse_date: '%Y %m %j'}]"), PARSE, "each part once"),
    (chain("string", r"[{regex_extract: ['(a)(b)\1', 2]}]"), PARSE, "a backreference"),
    (chain("string", "[{regex_extract: ['(a{300})', 1]}]"), PARSE, "more than 255 repeats"),
    (sourced({"delimiter": "ab"}, {}), PARSE, "cannot be a delimiter"),
    (sourced({"decimal_mark": ","}, {}), PARSE, "a source stays text"),
    (sourced({"delimiter": ";"}, {"delimiter": ","}), "ResolutionError", "different values"),
    (pattern("^(a)$"), PARSE, "a capturing group"),
    (pattern("^(?P<n>a)$"), PARSE, "a named group"),
    (pattern("^(?<!a)b$"), PARSE, "a lookbehind"),
    (pattern("(?i)^a$"), PARSE, "an inline flag"),
    (pattern("^a+?$"), PARSE, "a lazy quantifier"),
    (pattern("^a*+$"), PARSE, "a possessive quantifier"),
    (pattern(r"^\ba$"), PARSE, r"the escape \b"),
    (pattern(r"^[\D]$"), PARSE, r"the escape \D"),
    (pattern("^[[:alpha:]]$"), PARSE, "a POSIX class"),
    (pattern("^(?:a+)*$"), PARSE, "a nested quantifier"),
    (pattern("^a{1001}$"), PARSE, "more than 1000 repeats"),
    (pattern("^a|b$"), PARSE, "anchors"),
    (pattern("^(?:a$"), PARSE, "not a regular expression"),
    (expression("x >"), GUARD, "does not parse"),
    (measured(additivity="semi_additive"), PARSE, "lacks semi_additive"),
    (meter().replace("target: meter", "target: metre"), "MissingReference", 'mean "meter"'),
    (model({"m": entity({})}, mapping("m", {"y": {}})), "MissingReference", 'no field "y"'),
    (meter(dedupe=DEDUPE | {"field": "y"}), GUARD, 'no field "y"'),
    (meter(key=["id", "x"]), "ResolutionError", 'under "key"'),
    (model({"m": entity({})}, mapping("m", {}) | {"key": {}}), "ResolutionError", "key column"),
    (chain("int", "[toint]"), "UnknownTransformError", 'mean "to_int"'),
    (chain("int", "[trim]"), TYPE, "ends in string, not in int"),
    (chain("int", "[to_int, upper]"), TYPE, "upper cannot take"),
    (chain("string", "[{enum_map: [a, b, c]}]"), TYPE, "pairs of"),
    (chain("decimal(9,1)", "[{to_decimal: [8, 2]}]"), TYPE, "not in decimal(9,1)"),
    (chain("decimal(38,4)", "[{to_decimal: [37, 2]}, {multiply: '0.01'}]"), TYPE, "decimal(39,4)"),
    (chain("int", "[to_int, {coalesce: none}]"), TYPE, '"none" cannot stand'),
    (meter("date", rules("range, min: soon")), PARSE, '"soon" is not a bound'),
    (meter("string", rules("in_enum")), GUARD, "no enum_map"),
    (meter("string", {"transform": [{"nullif": "-"}], **rules("coercible")}), GUARD, "on purpose"),
    (meter(quarantine={"retention": "1d", "redact": ["$.nots"]}), GUARD, "redact nothing"),
    (meter(quarantine={"retention": "1d", "redact": ["$.x.a"]}), "RedactionConflict", "reads it"),
    (expression("x > 0", "x_coercible"), GUARD, "two rules called"),
    (expression("x > (SELECT 1)"), GUARD, "a subquery"),
    (expression("meter.x > 0"), GUARD, '"meter.x"'),
    (expression("sum(x) > 0"), GUARD, "more than one row"),
    (expression("random() > 0.5"), GUARD, "calls random"),
    (expression("x + 1"), GUARD, "not a condition"),
    (measured({"data_quality": WIDE}), GUARD, "quality mart"),
    (measured({"wide": WIDE | {"measures": ["total"]}}), GUARD, "needs a date role"),
    (measured({"wide": WIDE | {"flatten": [{"date": "x", "role": "r"}]}}), GUARD, "not a date"),
]


@pytest.mark.parametrize(("text", "code", "words"), REFUSED, ids=[case[2] for case in REFUSED])
def test_one_defect_gives_one_refusal(text, code, words):
    (found,) = refusal(text).diagnostics
    assert (found.code, bool(found.location.line), bool(found.fix)) == (code, True, True)
    assert words in str(found)


def test_faults_of_every_stage_come_in_one_batch():
    entities = {
        "a": entity({"x": "int"}, dedupe={"keep": "latest_by", "field": "x"}),
        "b": entity({"x": "int", "y": "int"}),
        "c": entity({"x": "real"}),
    }
    chains = {"x": {"transform": ["to_integer"]}, "y": {"transform": ["trim"]}}
    error = refusal(
        model(entities, mapping("a", {"x": {}}), mapping("b", chains), mapping("c", {}))
    )
    assert type(error) is lineage.SpecParseError
    assert sorted(found.code for found in error.diagnostics) == [
        "DedupeTieBreakMissing",
        PARSE,
        TYPE,
        "UnknownTransformError",
    ]


def documents():
    paths = [*CASES.glob("[io]*/specs/*.yaml"), *MODELS.glob("inventory/*.yaml")]
    return [document for path in paths for document in yaml.safe_load_all(path.read_text())]


def test_the_json_schema_takes_real_models_and_refuses_a_wrong_key(cli):
    validator = jsonschema.Draft7Validator(json.loads(cli("schema", "entities").stdout))
    validator.check_schema(validator.schema)
    for document in documents():
        validator.validate(document)
        assert not validator.is_valid(document | {"sorce": "x"})
    assert "definitions" in json.loads(cli("schema", "domain").stdout)
