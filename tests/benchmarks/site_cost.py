"""The CPU time and the size of a dictionary, against reading the model or against dbt-colibri.

    python -m tests.benchmarks.site_cost
    python -m tests.benchmarks.site_cost COLIBRI TARGET

The first builds 700 views that are as deep and as joined as a large dbt project. The second takes
the path of the program `colibri`, and a folder with dbt's manifest.json and catalog.json.
"""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.benchmarks.measure import LINEAGE, cost, judge, least_cost
from tests.benchmarks.site_scale import TOOLS, save


def megabytes(folder):
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file()) / 1e6


def build(model, folder):
    """The least CPU time of three builds, each into a new folder, and the site's size."""
    command = (LINEAGE, "build", "-m", model, "--allow-gaps", "--out")
    cpu = min(cost(*command, folder / out).cpu for out in "abc")
    print(f"lineage build: {cpu:.2f} s, {megabytes(folder / 'a'):.1f} MB")
    return cpu, megabytes(folder / "a")


def against_check(folder):
    model = save(folder / "mesh.yaml", sys.executable, TOOLS / "make_warehouse.py", "mesh", 700)
    (cpu, size), check = build(model, folder), least_cost(LINEAGE, "check", "-m", model).cpu
    return [judge("CPU, over that of lineage check", cpu / check, 5), judge("MB", size, 70)]


def against_colibri(folder, colibri, target):
    manifest, catalog = (
        Path(target, f"{name}.json").absolute() for name in ("manifest", "catalog")
    )
    options = ("--manifest", manifest, "--catalog", catalog, "--output-dir", folder / "theirs")
    theirs = least_cost(colibri, "generate", "--disable-telemetry", *options).cpu
    their_size = megabytes(folder / "theirs")
    print(f"colibri: {theirs:.2f} s, {their_size:.1f} MB")
    cpu, size = build(manifest, folder)
    # In a small project, starting Python and MkDocs is much of the whole.
    most_cpu, most_size = (1, 2) if their_size > 20 else (1.25, 3)
    return [
        judge("CPU, over colibri's", cpu / theirs, most_cpu),
        judge("size, over colibri's", size / their_size, most_size),
    ]


def main(arguments):
    with TemporaryDirectory() as name:
        return all(
            against_colibri(Path(name), *arguments) if arguments else against_check(Path(name))
        )


if __name__ == "__main__":
    sys.exit(not main(sys.argv[1:]))
