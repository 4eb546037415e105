"""The dictionary of 44,700 columns: its cost against a tenth as many, its pages and its search.

python -m tests.benchmarks.site_scale
"""

import shutil
import subprocess
import sys
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from playwright.sync_api import sync_playwright

from tests.benchmarks.measure import LINEAGE, cost, judge
from tests.support import ROOT

TOOLS = ROOT.parent / "shared/tools"
QUERIES = ("f", "peer", "wh.sum149.t25", "measure 59 filed 2023", "nothing like this")
LOAD = """async () => {
  const start = performance.now();
  await Lineage.script("assets/search.js");
  await Lineage.search.prepare();
  return performance.now() - start;
}"""
# From the keystroke to the frame that shows the results.
ANSWER = """async (query) => {
  const input = document.querySelector(".finder input");
  const status = document.querySelector(".finder [role=status]");
  const changes = {childList: true};
  const answered = new Promise((done) => {
    const check = () => /result|Nothing/.test(status.textContent) && done();
    new MutationObserver(check).observe(status, changes);
  });
  const start = performance.now();
  input.value = query;
  input.dispatchEvent(new Event("input"));
  await answered;
  await new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
  return performance.now() - start;
}"""


def save(path, *command):
    with path.open("w") as file:
        subprocess.run(list(map(str, command)), stdout=file, check=True)
    return path


def build(folder, areas):
    maker = (sys.executable, TOOLS / "make_warehouse.py", "areas", areas)
    model = save(folder / f"{areas}.yaml", *maker)
    used = cost(LINEAGE, "build", "-m", model, "--out", folder / str(areas))
    print(f"areas {areas}: {used.cpu:.1f} s of CPU, {used.megabytes:.0f} MB")
    return used


def largest_column_page(site):
    return max(page.stat().st_size for page in site.glob("dictionary/tables/*/*/index.html"))


def search_times(site):
    """In ms: the page's CPU for loading the data and searching once, and the slowest search."""
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page()
        page.goto((site / "dictionary/tables/wh.all0/index.html").as_uri())
        page.screenshot()  # waits for the page's own first paint, which is not the search's
        session = page.context.new_cdp_session(page)
        session.send("Performance.enable", {"timeDomain": "threadTicks"})
        print(f"loading the search data, once, on focus: {page.evaluate(LOAD):.0f} ms")
        page.focus(".finder input")
        print(f"the first search: {page.evaluate(ANSWER, QUERIES[0]):.0f} ms")
        metrics = session.send("Performance.getMetrics")["metrics"]
        cold = 1000 * next(one["value"] for one in metrics if one["name"] == "TaskDuration")
        rounds = [[page.evaluate(ANSWER, query) for query in QUERIES] for _ in range(5)]
    # These are wall times, which other processes disturb: each query counts by its median.
    return cold, max(map(median, zip(*rounds, strict=True)))


def main():
    with TemporaryDirectory() as name:
        folder = Path(name)
        small, large = build(folder, 15), build(folder, 150)
        site = folder / "150"
        largest = [largest_column_page(folder / areas) for areas in ("15", "150")]
        cold, slowest = search_times(site)
        results = [
            judge("CPU of ten times the columns", large.cpu / small.cpu, 12),
            judge("memory of the largest process, in GB", large.megabytes / 1024, 1.5),
            judge("largest page of a column, over that of a tenth", largest[1] / largest[0], 1.25),
            judge("CPU of the first search, with loading its data, in ms", cold, 100),
            judge("slowest search, in ms", slowest, 100),
        ]
        model = folder / "150.yaml"
        graph = save(folder / "graph.json", LINEAGE, "graph", "-m", model, "--format", "json")
        check = subprocess.run([sys.executable, TOOLS / "check_site.py", site, graph])
    return all(results) and check.returncode == 0


if __name__ == "__main__":
    sys.exit(not main())
