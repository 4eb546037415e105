"""`lineage plan` and `lineage compile` on 44,700 columns, against loading the model's YAML once.

python -m tests.benchmarks.planning [AREAS]
"""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.benchmarks.column import LOAD_YAML, edited, warehouse
from tests.benchmarks.measure import LINEAGE, cost, judge, least_cost

FURTHER_TABLE = "    further:\n      columns: [id]\n"


def main(areas=150):
    text = warehouse(areas)
    with TemporaryDirectory() as folder:
        for name, one in {"old": text, "new": edited(text), "more": text + FURTHER_TABLE}.items():
            Path(folder, f"{name}.yaml").write_text(one)
        floor = least_cost(sys.executable, "-c", LOAD_YAML, "old.yaml", runs=2, cwd=folder).cpu
        print(f"loading the YAML: {floor:.2f} s")
        limits = {
            "plan old.yaml new.yaml": 2,
            "plan old.yaml more.yaml": 2,
            "compile -m old.yaml": 3,
        }
        results = []
        for command, limit in limits.items():
            used = cost(LINEAGE, *command.split(), cwd=folder).cpu
            results.append(judge(f"{command}: {used:.1f} s, in times that", used / floor, limit))
    return all(results)


if __name__ == "__main__":
    sys.exit(not main(*sys.argv[1:]))
