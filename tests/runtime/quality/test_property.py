# ruff: noqa: E501
"""Random dirty batches, reruns, replays and purges, on both engines, against a plain model."""

import os
import random
from collections import Counter
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest

from lineage.readers import load_project
from lineage.runtime.replay_and_purge import purge, replay
from lineage.runtime.run import run
from tests.runtime.quality.plain_model import Plain, Row
from tests.runtime.warehouse import connect

SEEDS = range(int(os.environ.get("LINEAGE_RANDOM_HISTORIES", "1")))
STEPS = 12
MODEL = """
spec_version: 1
entities:
  site: {{grain: a site, key: [id], fields: {{id: {{type: string}}}}}}
  meter:
    grain: a meter
    key: [id]
    fields: {{id: {{type: int}}, level: {{type: int}}, tag: {{type: string}}, site: {{type: string}}}}
    dedupe: {{keep: latest_by, field: _ingested_at, tie_break: [_load_id]}}
    quarantine: {{retention: 10d, redact: [$.note]}}
    quality:
      - {{rule: referential, via: at_site, on_missing: {0.on_orphan}}}
      - {{rule: expression, name: not_seven, expr: level <> 7, on_fail: flag}}
relationships: [{{name: at_site, from: meter, to: site, via: {{site: id}}, cardinality: many_to_one}}]
---
{{mapping_version: 1, source: sites, target: site, key: {{id: {{from: $.id}}}}}}
---
mapping_version: 1
source: meters
target: meter
key: {{id: {{from: $.meter}}}}
fields:
  level: {{from: $.level, quality: [{{rule: range, min: {0.low}, on_fail: {0.on_low}}}]}}
  tag: {{from: $.tag, quality: [{{rule: unique, on_fail: {0.on_repeat}}}]}}
  site: {{from: $.site}}
unmapped: [$._load_id, $._ingested_at, $._source_row_id, $.note]
"""
QUESTIONS = (
    "SELECT _source_row_id, id, level, _quality_flags FROM silver.meter",
    "SELECT _source_row_id, failed_rules, resolved_at IS NULL FROM silver.meter__reject",
    "SELECT rows_evaluated, rows_quarantined, rows_deduped FROM gold.mart_data_quality "
    "WHERE rule = '(entity)'",
    "SELECT rule, rows_failed FROM gold.mart_data_quality WHERE rows_failed > 0",
    "SELECT _source_row_id FROM bronze.meters",
)


class History:
    def __init__(self, seed, folder, databases):
        self.random, self.folder, self.databases = random.Random(seed), folder, databases
        self.plain, self.files, self.count = Plain({"a", "b"}), {}, 0
        self.now = datetime.now(UTC).replace(tzinfo=None, microsecond=0)
        (folder / "meters").mkdir(parents=True)
        (folder / "sites.csv").write_text("id\na\nb\n")

    def row(self):
        pick, self.count = self.random.choice, self.count + 1
        return Row(
            f"r{self.count:03}",
            pick([*"12345678", " 3 ", "4.0", "x", "2.5", None]),
            pick(["7", "1", "12", "0", "-3", "-8", "-3", "12.7", "many", None]),
            pick([*"pqrstuvwxyz", None]),
            pick([*"aaabbbz", None]),
            pick(["L1", "L2"]),
            self.now - timedelta(days=pick([1, 2, 20, 30])),
        )

    def write(self, name, rows):
        self.files[name] = rows
        lines = ["_source_row_id,meter,level,tag,site,_load_id,_ingested_at,note"]
        lines += [",".join(str(v or "") for v in (*vars(row).values(), "secret")) for row in rows]
        (self.folder / "meters" / name).write_text("\n".join(lines) + "\n")

    def each(self, action, **options):
        project = load_project({"model.yaml": MODEL.format(self.plain.rules)})
        for db in self.databases:
            action(project, db, **options)

    def rerun(self, **options):
        self.plain.bronze = [row for rows in self.files.values() for row in rows]
        self.each(run, data=self.folder, **options)
        self.plain.run(self.now)

    def deliver(self):
        self.write(f"{len(self.files)}.csv", [self.row() for _ in range(self.random.randint(3, 9))])
        self.rerun()

    def correct(self):
        name = self.random.choice(sorted(self.files))
        self.write(name, [r for r in self.files[name] if self.random.random() < 0.3] + [self.row()])
        self.rerun(replace=True)

    def reset(self):
        self.rerun(reset=True)

    def change_rules(self):
        pick = self.random.choice
        dispositions = {name: pick(["flag", "quarantine"]) for name in ("on_repeat", "on_orphan")}
        self.plain.rules = replace(self.plain.rules, low=pick([-9, -5, 0, 2]), **dispositions)
        pick([self.rerun, self.replay, self.replay])()

    def replay(self):
        self.each(replay)
        self.plain.run(self.now, replay=True)

    def purge(self):
        now = self.now + timedelta(days=self.random.choice([0, 0, 15]))
        self.each(purge, now=now)
        self.plain.purge(now)

    def check(self, done):
        plain = self.plain
        wanted = [
            plain.kept(),
            plain.journal(),
            [plain.accounting()],
            sorted(plain.failures().items()),
        ]
        for db in self.databases:
            with connect(db) as connection:
                *found, bronze = (sorted(connection.execute(q).fetchall()) for q in QUESTIONS)
            assert found == wanted, done
            outside = len(plain.unloaded("open")) + len(plain.unloaded("replayed"))
            ((evaluated, _, deduped),) = found[2]
            assert evaluated + deduped == len(bronze) + outside, done
            places = Counter(row[0] for row in found[0] + [row for row in found[1] if row[2]])
            assert max(places.values(), default=1) == 1, done


@pytest.mark.parametrize("seed", SEEDS)
def test_both_engines_follow_the_plain_model(seed, tmp_path, postgres):
    history = History(seed, tmp_path / "data", [str(tmp_path / "warehouse.duckdb"), postgres])
    actions = "deliver deliver correct correct change_rules change_rules replay purge rerun reset"
    rest = history.random.sample(actions.split() * 2, STEPS - 2)
    done = []
    for action in ("deliver", "deliver", *rest):
        done.append(action)
        getattr(history, action)()
        history.check(done)
