"""A load ranks only the doubtful rows. A loop that takes one row at a time is the judge."""

import random
from collections import Counter

import pytest

MODEL = """
d:
  tables:
    parents:
      columns: [{p: INT}]
      primary_key: [p]
      children:
        visits:
          columns: [{p: INT}, {k: '%s'}]
          primary_key: [k, p]
          invalid.records: {action: insert, target: {schema: audit}}
"""


@pytest.mark.parametrize(("written", "spelt"), [("INT", "%d"), ("INT[]", '"{%d,NULL}"')])
def test_each_row_has_the_fate_that_a_loop_gives_it(house, written, spelt):
    house.model(MODEL % written)
    house.file("parents.csv", "p\n1\n2\n")
    chance, holders, kept, journaled = random.Random(0), {}, set(), set()
    for file in ("visits/a.csv", "visits/b.csv"):
        rows = [(chance.choice([1, 2, 3]), chance.randrange(30)) for _ in range(60)]
        house.file(file, "p,k\n" + "".join(f"{p},{spelt % k if k else ''}\n" for p, k in rows))
        house.run()
        for line, (p, k) in enumerate(rows, 2):
            if not k or p == 3:
                journaled.add((file, line, "FOREIGN KEY" if k else "PRIMARY KEY", None, None))
            elif (holder := holders.setdefault((p, k), (file, line))) == (file, line):
                kept.add(holder)
            else:
                journaled.add((file, line, "DUPLICATE", *holder))
        assert Counter(house.rows("visits", "_file, _record")) == Counter(kept)
        found = house.rows("audit.visits", "_file, _record, reason, ref_file, ref_record")
        assert Counter(found) == Counter(journaled)
