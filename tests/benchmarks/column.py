"""`lineage column` on Medicare, against importing sqlglot and loading the model's YAML.

Run: python -m tests.benchmarks.column
"""

import sys

from tests.benchmarks.measure import LINEAGE, judge, least_cost
from tests.support import ROOT

MEDICARE = ROOT.parent / "shared/cases/medicare"
DOMAINS = [MEDICARE / "medicare_cms.yaml", MEDICARE / "medicare.yaml"]
FLOOR = """
import sys, sqlglot, yaml
for path in sys.argv[1:]:
    yaml.load(open(path, "rb"), yaml.CSafeLoader)
"""


def main():
    models = [word for path in (*DOMAINS, MEDICARE / "lookups.sql") for word in ("-m", path)]
    floor = least_cost(sys.executable, "-c", FLOOR, *DOMAINS, runs=5)
    ours = least_cost(LINEAGE, "column", *models, "qc_enrollments.consistent_dob", runs=5)
    print(f"sqlglot and YAML: {floor.cpu:.2f} s; lineage column: {ours.cpu:.2f} s")
    return judge("lineage column, in times that floor", ours.cpu / floor.cpu, 3)


if __name__ == "__main__":
    sys.exit(not main())
