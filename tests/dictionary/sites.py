"""The models that these tests publish, and ways to read what was built."""

from pathlib import Path

from bs4 import BeautifulSoup

from tests.support import MODELS

HERE = Path(__file__).parent
CLIPBOARD = ["clipboard-read", "clipboard-write"]


def large_model():
    """Too wide, too many and too deep to draw whole."""
    wide = ", ".join(f"c{n} int" for n in range(50))
    total = " + ".join(f"c{n}" for n in range(50))
    return "\n".join(
        [
            f"CREATE TABLE wide ({wide});",
            f"CREATE VIEW step0 AS SELECT {total} AS a, c0 AS b FROM wide;",
            *(f"CREATE VIEW reader{n} AS SELECT c0 FROM wide;" for n in range(30)),
            *(
                f"CREATE VIEW step{n + 1} AS SELECT a + b AS a, a - b AS b FROM step{n};"
                for n in range(32)
            ),
        ]
    )


SOURCES = {
    "shop": HERE / "shop",
    "awkward": HERE / "awkward",
    "claims": MODELS / "claims",
    "large": {"large.sql": large_model()},
}


def body(site, folder=""):
    html = (site / "dictionary" / folder / "index.html").read_text(encoding="utf-8")
    return BeautifulSoup(html, "html.parser").select_one(".lineage")


def text_of(site, folder, heading=None):
    """The words of a page's section, or of what stands above the first."""
    page = body(site, folder)
    start = page.find("h2", string=heading) if heading else page.h1
    words = []
    for element in start.next_siblings:
        if element.name == "h2":
            break
        for block in getattr(element, "select", lambda _: [])(
            "td, th, dt, dd, p, div, small, li, pre, summary, .links > *, .badges > *, .state"
        ):
            block.insert(0, " ")
            block.append(" ")
        words.append(element.get_text())
    return " ".join(" ".join(words).split())


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}
