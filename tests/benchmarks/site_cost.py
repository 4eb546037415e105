"""The CPU time of a page of the Medicare dictionary, against one of plain Material for MkDocs.

    python -m tests.benchmarks.site_cost

Ours is the whole of `lineage build`: reading the model, every diagram, search and explorer data.
Material builds the same pages from `--format markdown`, so it gets the diagrams ready-made, with
a navigation of two entries. For scale, it also builds as many tiny pages.
"""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.benchmarks.measure import LINEAGE, cost, judge
from tests.support import ROOT

MEDICARE = ROOT.parent / "shared/cases/medicare"
FILES = ("medicare_cms.yaml", "medicare.yaml", "lookups.sql")
SETTINGS = """\
site_name: Plain
theme: {name: material, font: false}
nav: [index.md, dictionary/index.md]
"""
PAGE = """\
# {0}

What column {0} holds. It is computed from [another column](index.md).

## Expression

`COALESCE(a, 0)`
"""


def plain_material(folder):
    (folder / "mkdocs.yml").write_text(SETTINGS)
    return cost(sys.executable, "-m", "mkdocs", "build", "--quiet", cwd=folder).cpu


def write_tiny_pages(docs, pages):
    (docs / "dictionary").mkdir(parents=True)
    names = ["index", "dictionary/index", *(f"page{number}" for number in range(2, pages))]
    for name in names:
        (docs / f"{name}.md").write_text(PAGE.format(name))


def main():
    build = [LINEAGE, "build", *(part for name in FILES for part in ("-m", MEDICARE / name))]
    with TemporaryDirectory() as name:
        folder = Path(name)
        ours = min(cost(*build, "--out", folder / out).cpu for out in "abc")
        pages = len(list((folder / "a").rglob("*.html")))
        cost(*build, "--format", "markdown", "--out", folder / "same/docs")
        write_tiny_pages(folder / "tiny/docs", pages)
        same, tiny = plain_material(folder / "same"), plain_material(folder / "tiny")
    seconds = {"lineage build": ours, "Material, same pages": same, "Material, tiny pages": tiny}
    for what, cpu in seconds.items():
        print(f"{what}: {cpu:.1f} s for {pages:,} pages, {1000 * cpu / pages:.2f} ms each")
    print(f"CPU per page, over Material's for a tiny page: {ours / tiny:.2f}")
    return judge("CPU per page, over Material's for the same pages", ours / same, 0.25)


if __name__ == "__main__":
    sys.exit(not main())
