"""The time from a save to the new page under `lineage serve`, against reading the model.

    python -m tests.benchmarks.previewing [AREAS]

15 areas have 4,470 columns, and 150 ten times that. Reading is the whole of `lineage check`, less
its start. Both are times on the clock, since a preview also waits, so use an idle machine.
"""

import subprocess
import sys
import time
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from urllib.request import ProxyHandler, build_opener

from tests.benchmarks.measure import LINEAGE, judge
from tests.support import ROOT, free_port

SAVES = 12
MARKED = "CREATE TABLE marked (id int); COMMENT ON COLUMN marked.id IS 'Save {}.';"


def seconds(*command):
    started = time.perf_counter()
    subprocess.run(command, check=True, capture_output=True)
    return time.perf_counter() - started


def wait_for(address, words):
    while True:
        try:
            if words in build_opener(ProxyHandler({})).open(address).read().decode():
                return
        except OSError:
            pass
        time.sleep(0.05)


def megabytes(process):
    size = subprocess.check_output(["ps", "-o", "rss=", "-p", str(process.pid)])
    return int(size) / 1024


def main(areas="15"):
    generator = ROOT.parent / "shared/tools/make_warehouse.py"
    with TemporaryDirectory() as name:
        model = subprocess.check_output([sys.executable, generator, "areas", areas])
        Path(name, "model.yaml").write_bytes(model)
        (marked := Path(name, "marked.sql")).write_text(MARKED.format(0))
        whole, start = (
            min(seconds(LINEAGE, "check", "-m", path) for _ in "ab") for path in (name, marked)
        )
        port, waits, sizes = free_port(), [], []
        address = f"http://127.0.0.1:{port}/dictionary/tables/marked/id/"
        command = [LINEAGE, "serve", "-m", name, "--port", str(port)]
        with subprocess.Popen(command, stderr=subprocess.DEVNULL) as server:
            try:
                wait_for(address, "Save 0.")
                for number in range(1, SAVES + 1):
                    time.sleep(1 + whole)  # as a person would, at the least
                    sizes.append(megabytes(server))
                    marked.write_text(MARKED.format(number))
                    saved = time.perf_counter()
                    wait_for(address, f"Save {number}.")
                    waits.append(time.perf_counter() - saved)
            finally:
                server.terminate()
    print(f"reading {whole - start:.2f} s; from save to page {median(waits):.2f} s")
    print("MB before each save:", *map(round, sizes))
    return all(
        [
            judge("From save to page, over reading", median(waits) / (whole - start), 2),
            judge("Memory at the last save, over the fourth", sizes[-1] / sizes[3], 1.1),
        ]
    )


if __name__ == "__main__":
    sys.exit(not main(*sys.argv[1:]))
