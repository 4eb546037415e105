import pytest

from lineage.model import Validation
from tests.readers.domain.support import load

CHECKED = """
    p:
      columns: [st]
      primary_key: [st]
      children:
        t:
          {create}
          columns:
            - id: INT NOT NULL
            - st
            - next: {{source: {{type: generated, code: GENERATED ALWAYS AS (id + 1) STORED}}}}
            - quality: VARCHAR(12) DEFAULT 'PASS'
          primary_key: [id]
          {policy}
"""
JOURNAL = "invalid.records: {action: INSERT, target: {schema: $schema.audit}}"
ADDED = ["reason", "ref_file", "ref_record", "recorded_at"]


def tables(policy, create=""):
    return load(CHECKED.format(create=create, policy=policy), "schema.audit: audit\n").tables


@pytest.mark.parametrize(
    ("policy", "validation"),
    [
        ("", Validation()),
        ("invalid.records: {action: ignore}", Validation("ignore", None, "quality")),
        (JOURNAL, Validation("journal", "audit.t", "quality")),
        (
            "invalid.records: {action: insert, target: {table: bad}}",
            Validation("journal", "d.bad", "quality"),
        ),
    ],
)
def test_policy(policy, validation):
    assert tables(policy)["d.t"].validation == validation


def test_the_journal_of_a_loaded_table_keeps_file_and_record():
    journal = tables(JOURNAL)["audit.t"]
    assert list(journal.by_name) == ["id", "st", "next", "quality", "_file", "_record", *ADDED]
    assert (journal.journal_of, journal.query, journal.loading) == ("d.t", None, None)
    assert not (journal.primary_key or journal.foreign_keys or journal.by_name["id"].not_null)


def test_the_journal_of_a_derived_table_has_its_lineage():
    found = tables(JOURNAL, "create: {from: raw.visits_1}")
    reads = {c.name: [read[:2] for read in c.reads] for c in found["audit.t"].columns}
    assert reads["id"] == [("raw.visits_1", "id")]
    assert reads["next"] == [("audit.t", "id")]
    assert reads["reason"] == [("audit.t", "id"), ("audit.t", "st")]
    assert not found["d.t"].by_name["quality"].reads
