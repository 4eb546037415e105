"""`lineage column`: from its stored index, after an edit, and without an index.

python -m tests.benchmarks.column [AREAS]

The generated model has 298 columns for each area, and 150 areas by default.
"""

import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.benchmarks.measure import LINEAGE, cost, judge, least_cost
from tests.support import ROOT

MEDICARE = ROOT.parent / "shared/cases/medicare"
DOMAINS = [MEDICARE / "medicare_cms.yaml", MEDICARE / "medicare.yaml"]
LOAD_YAML = """
import sys, yaml
for path in sys.argv[1:]:
    yaml.load(open(path, "rb"), yaml.CSafeLoader)
"""


def warehouse(areas):
    maker = ROOT.parent / "shared/tools/make_warehouse.py"
    return subprocess.check_output([sys.executable, maker, "areas", str(areas)], text=True)


def edited(text):
    """One formula of one view is changed, and gets a line above it."""
    return text.replace(
        "          source: CASE WHEN m7 < 0", "\n          source: CASE WHEN m7 < 1", 1
    )


def on_medicare():
    models = [word for path in (*DOMAINS, MEDICARE / "lookups.sql") for word in ("-m", path)]
    floor = least_cost(sys.executable, "-c", f"import sqlglot{LOAD_YAML}", *DOMAINS)
    ours = least_cost(LINEAGE, "column", *models, "qc_enrollments.consistent_dob")
    print(f"sqlglot and YAML: {floor.cpu:.2f} s; Medicare without an index: {ours.cpu:.2f} s")
    return judge("in times that floor", ours.cpu / floor.cpu, 3)


def with_an_index(folder, areas):
    (model := folder / "model.yaml").write_text(text := warehouse(areas))
    column = (LINEAGE, "column", "-m", model)
    plain = cost(*column, "sum1.t25")
    os.environ["LINEAGE_CACHE_DIR"] = str(folder)
    first = cost(*column, "sum1.t25")
    floor = least_cost(sys.executable, "-c", "import sqlglot, networkx").cpu
    print(f"without an index: {plain}\nthe first call: {first}\nimports: {floor:.2f} s")
    results = [judge("the first call, over one without an index", first.cpu / plain.cpu, 1.4)]
    for asked in ("sum2.t3", "sum2.t3 --format=json", "raw2_2021.id --downstream --format=dot"):
        later = least_cost(*column, *asked.split()).cpu
        results.append(judge(f"{asked}: {later:.2f} s, over the imports", later / floor, 1))
    assert edited(text) != text
    model.write_text(edited(text))
    after = cost(*column, "sum0.t7").cpu
    return [
        *results,
        judge(f"after an edit: {after:.2f} s, over the first", after / first.cpu, 0.33),
    ]


def main(areas=150):
    with TemporaryDirectory() as folder:
        return all([on_medicare(), *with_an_index(Path(folder), areas)])


if __name__ == "__main__":
    sys.exit(not main(*sys.argv[1:]))
