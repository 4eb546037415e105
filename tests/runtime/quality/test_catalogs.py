"""A clinic's bills, with a catalog: recipes, rates, checks, rollups and each kind of metric."""

from datetime import date
from decimal import Decimal

import pytest

import lineage
from lineage import MetricRequest
from tests.runtime.warehouse import ask

MODEL = """
catalog_version: 1
vertical: clinics
date_dimension: {start_year: 2024, end_year: 2025}
fx_rates: {relation: fx, from: old, to: new, rate: rate, valid_from: since, valid_to: until}
canonical_fields:
  visits: {entity: bill, type: int, unit: count}
  fee:
    {entity: bill, type: "decimal(9,2)", unit: currency, currency: CHF, tax_basis: net, recipes:
     [{id: shared, requires: [total, visits], types: {total: int}, expr: total / visits}]}
  paid: {entity: bill, type: "decimal(9,2)", unit: currency, currency: EUR, tax_basis: net}
  rent: {entity: site, type: int}
metric_templates:
  billed: {requires: [fee, visits], grain: bill, additivity: additive, agg: sum, expr: fee * visits}
---
spec_version: 1
entities:
  bill:
    grain: one row per bill
    key: [id]
    quarantine: {retention: 1w}
    fields:
      id: {type: string}
      site: {type: string, classification: pii}
      day: {type: date}
      n: {type: int, canonical: visits}
      fee: {type: "decimal(9,2)", canonical: fee}
      paid: {type: "decimal(9,2)", canonical: paid}
  site: {grain: one row per site, key: [id], fields: {id: {type: string}}}
  fx:
    grain: one row per rate
    key: [old, new, since]
    fields:
      {old: {type: string}, new: {type: string}, since: {type: date}, until: {type: date},
       rate: {type: "decimal(9,4)"}}
relationships: [{name: at, from: bill, to: site, via: {site: id}, cardinality: many_to_one}]
coverage: [{name: busy, relationship: at, min: 2, on_fail: flag}]
---
mapping_version: 1
source: bills
target: bill
freshness: {warn_after: 1h, error_after: 1d}
key: {id: {from: $.id}}
fields:
  site:
    from: $.site
    quality:
      - {rule: normalize, form: nfc, on_fail: flag}
      - {rule: charset, allow: [U+0061-U+007A, U+1F600], on_fail: flag}
  day: {from: $.day}
  n: {from: $.n}
  fee: {recipe: shared, from: {total: $.total, visits: $.n}}
  paid:
    {from: $.rate, currency_in: CHF, transform: [{to_decimal: [9, 2]}, {convert: [CHF, EUR, day]}]}
unmapped: [$._load_id, $._ingested_at, $._source_row_id]
---
{mapping_version: 1, source: sites, target: site, key: {id: {from: $.id}}}
---
mapping_version: 1
source: rates
target: fx
key: {old: {from: $.old}, new: {from: $.new}, since: {from: $.since}}
fields: {until: {from: $.until}, rate: {from: $.rate}}
---
metrics_version: 1
metrics:
  billed: {template: billed}
  sites: {grain: site, additivity: additive, agg: count}
  places: {grain: bill, additivity: distinct_count, agg: count_distinct, expr: site}
  large: {template: billed, filter: [{dimension: n, op: gt, values: [1]}]}
  so_far: {template: billed, cumulative: {grain_to_date: year}}
  level: {template: billed, additivity: semi_additive, semi_additive: {over: day, rule: last}}
  per_site: {additivity: ratio, ratio: {numerator: billed, denominator: sites}}
  growth:
    additivity: non_additive
    derived:
      expr: a - b
      inputs: {a: {metric: billed}, b: {metric: billed, offset: {window: 1 month}}}
---
marts_version: 1
marts:
  bills:
    grain: bill
    base: bill
    flatten: [{date: day, role: billed}]
    measures: [billed, places, large, so_far, level]
    assert: [{name: small, measure: n, agg: sum, by: [site], max: 9, on_fail: fail}]
rollups:
  monthly: {of: bills, keep: [billed_month], measures: [billed]}
---
exposures_version: 1
exposures: {board: {kind: dashboard, owner: finance, depends_on: {metrics: [billed]}}}
"""
BILLS = """id,site,day,n,total,rate
1,a,2025-01-10,3,10,100
2,a,2025-02-01,1,20,100
3,e\u0301,2024-12-31,1,5,100
4,a,2025-02-02,0,7,
"""
JAN, FEB = date(2025, 1, 1), date(2025, 2, 1)


def clinic(feed, text=MODEL):
    feed.model(text)
    feed.file("bills.csv", BILLS)
    feed.file("sites.csv", "id\na\nb\n")
    rates = "CHF,EUR,2025-01-01,2025-02-01,1.05\nCHF,EUR,2025-02-01,,1.1\n"
    feed.file("rates.csv", "old,new,since,until,rate\n" + rates)


@pytest.mark.heavy
def test_the_tables_and_the_metrics(feed):
    clinic(feed)
    feed.run()
    assert feed.rows("silver.bill", "id, fee, paid, _quality_flags") == [
        ("1", Decimal("3.33"), 105, []),
        ("2", 20, 110, []),
        ("3", 5, None, ["site_charset", "site_normalize"]),
    ]
    assert feed.rows("silver.bill__reject", "failed_rules") == [(["fee_coercible"],)]
    assert feed.rows("silver.busy__coverage") == [("a", 2, True), ("b", 0, False)]
    assert feed.rows("silver.bills__freshness", "status") == [("pass",)]
    assert feed.ask("SELECT count(*) FROM gold.dim_date") == [(731,)]
    assert (JAN, Decimal("9.99")) in feed.rows("gold.mart_monthly")
    project = lineage.load_project(feed.folder)

    def answer(*names, by=()):
        return lineage.query_metrics(project, MetricRequest(names, by), feed.db).rows

    whole = answer("places", "large", "level", "per_site")
    assert whole == [(2, Decimal("9.99"), 20, pytest.approx(17.495))]
    assert answer("level", by=["has_quality_flags"]) == [(False, 20)]
    by_month = {day: rest for day, *rest in answer("so_far", "growth", by=["billed_month"])}
    assert by_month[JAN] == [Decimal("9.99"), Decimal("4.99")]
    assert by_month[FEB] == [Decimal("29.99"), Decimal("10.01")]
    traced = feed.json("trace", "silver.bill.paid", "--where", "id = '2'")
    assert {(one["file"], one["record"]) for one in traced["records"]} == {
        ("bills.csv", 3),
        ("rates.csv", 3),
    }
    assert {read.column for read in project.consumers["exposure.board"].reads} == {"fee", "n"}
    feed.edit("max: 9", "max: 3")
    assert "the sum of n is above 3" in feed.refusal()


@pytest.mark.slow
def test_rates_of_the_database_a_joined_column_and_a_late_source(feed):
    text = MODEL.replace("relation: fx", "relation: market").replace("expr: site}", "expr: at_id}")
    clinic(feed, text.replace("flatten: [", "flatten: [{via: at, prefix: at_}, "))
    late = BILLS.replace("\n", ",2025-03-01 00:00\n").replace("2025-03-01 00:00", "_ingested_at", 1)
    feed.file("bills.csv", late)
    feed.ask(
        "CREATE SCHEMA silver; CREATE TABLE silver.market AS SELECT 'CHF' AS old, 'EUR' AS new,"
        " 2.0 AS rate, DATE '2025-01-01' AS since, NULL::date AS until"
    )
    (warning,) = lineage.run(project := lineage.load_project(feed.folder), feed.db).warnings
    assert "the last was at 2025-03-01 00:00 UTC, and its freshness is `error`" in warning.message
    assert feed.rows("silver.bill", "id, paid") == [("1", 200), ("2", 200), ("3", None)]
    assert lineage.query_metrics(project, MetricRequest(["places"]), feed.db).rows == [(1,)]


def test_a_plan_names_the_metrics_that_a_change_reaches():
    new = MODEL.replace("expr: fee * visits", "expr: fee")
    changes = lineage.plan(
        *(lineage.load_project({"m.yaml": text}) for text in (MODEL, new))
    ).changes
    reached = {change.subject: change.consumers for change in changes}
    assert {*reached["metric:billed"]} == {"metric:per_site", "metric:growth", "exposure:board"}


def test_a_grant_follows_the_model(postgres, tmp_path):
    ask(postgres, 'DROP ROLE IF EXISTS "Clerk"; CREATE ROLE "Clerk"')
    (tmp_path / "sites.csv").write_text("id\na\n")
    text = """
    spec_version: 1
    entities: {site: {grain: a, key: [id], fields: {id: {type: string}}, grants: {select: [ROLES]}}}
    """
    mapped = "{mapping_version: 1, source: sites, target: site, key: {id: {from: $.id}}}"
    for roles, key, is_granted in (("Clerk", "", True), ("", ", transform: [upper]", False)):
        texts = {
            "a.yaml": text.replace("ROLES", roles),
            "b.yaml": mapped.replace("$.id", "$.id" + key),
        }
        lineage.run(lineage.load_project(texts), db=postgres, data=tmp_path)
        assert ask(postgres, "SELECT has_table_privilege('Clerk', 'silver.site', 'SELECT')") == [
            (is_granted,)
        ]


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ("[total, visits], types", "[total, visits, rent], types", "reads total, visits, rent"),
        ("visits: {entity: bill", "visits: {entity: site", "gives visits to site"),
        ("types: {total: int}, ", "", "arithmetic on text"),
        ("expr: fee * visits", "expr: fee - visits", "mixes units"),
        (
            "{template: billed}",
            "{template: billed, requires: [fee, paid], expr: fee + paid}",
            "mixes currencies",
        ),
        ("[CHF, EUR, day]", "[USD, EUR, day]", "converts from USD, and paid is in CHF"),
        ("[CHF, EUR, day]", "[CHF, GBP, day]", "says that it is in EUR"),
        ("[CHF, EUR, day]", "[CHF, EUR, n]", 'cannot read "n"'),
        ("measures: [billed]}", "measures: [places]}", "cannot store places"),
        ("distinct_count, agg", "additive, agg", "cannot be additive"),
        ("classification: pii", "classification: secret", "which is secret"),
        ("    quarantine:", "    scd: type2\n    quarantine:", "a row for each version"),
        ("{a: {metric: billed}", "{a: {metric: growth}", "computed from each other"),
        ("values: [1]", "values: [many]", '"many" cannot stand for'),
    ],
)
def test_what_would_give_a_wrong_number_is_refused(old, new, said):
    assert old in MODEL
    with pytest.raises(lineage.Refusal, match=said) as caught:
        lineage.load_project({"model.yaml": MODEL.replace(old, new)})
    assert all(one.location.line and one.fix for one in caught.value.diagnostics)


def test_outside_code_and_other_projects_are_gaps():
    beyond = """
    steps_version: 1
    steps: [{use: match@1, inputs: {a: silver.site}, outputs: {b: silver.group}}]
    """
    imported = "{imports_version: 1, imports: {hr: {entities: [nurse]}}}"
    marts = "{marts_version: 1, marts: {nurses: {grain: nurse, base: nurse}}}"
    text = MODEL.replace("n: {from: $.n}", "n: {step: count@1, from: {x: $.n}}")
    project = lineage.load_project(
        {"a.yaml": text, "b.yaml": beyond, "c.yaml": imported, "d.yaml": marts}
    )
    assert not project.errors
    assert {(gap.reads, gap.writes) for gap in project.gaps} == {
        (("bronze.bills",), ("silver.bill",)),
        (("silver.site",), ("silver.group",)),
        ((), ("silver.nurse",)),
        (("silver.nurse",), ("gold.mart_nurses",)),
    }
