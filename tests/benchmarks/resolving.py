"""`lineage graph` against sqlglot's own lineage, and on very deep and very wide models.

python -m tests.benchmarks.resolving [FOLDER]

The .sql files of FOLDER hold a schema and then queries as views, such as the 99 of TPC-DS.
Without one, it writes 100 queries of the size and the kinds of TPC-DS over a star schema.
"""

import compileall
import random
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.benchmarks.measure import LINEAGE, cost, judge, least_cost
from tests.sql.resolve.shapes import SHAPES
from tests.support import ROOT

TOOLS = ROOT.parent / "shared" / "tools"
FACTS = [f"f{n}" for n in range(7)]
DIMENSIONS = [f"d{n}" for n in range(17)]
MEASURES, ATTRIBUTES = 12, 14
RUNS = 5
OUR_WORK = """
import lineage
def work(): list(lineage.build_graph(lineage.load_project(sys.argv[1:])).edges())
"""
PEERS_WORK = """
from peer_sqlglot import Dialect, Path, graph
def work(): graph(list(map(Path, sys.argv[1:])), Dialect.get_or_raise("postgres"))
"""
PARSING = """
import sqlglot, sys
trees = [sqlglot.parse(open(path).read(), "postgres") for path in sys.argv[1:]]
"""
SECOND_CALL = """
work()
gc.collect()
start = time.process_time()
work()
print(time.process_time() - start)
"""


def schema():
    for fact in FACTS:
        columns = [f"{fact}_{dimension}_sk int" for dimension in DIMENSIONS]
        columns += [f"{fact}_measure{n} numeric(7, 2)" for n in range(MEASURES)]
        yield f"CREATE TABLE {fact} ({', '.join(columns)});"
    for name in DIMENSIONS:
        columns = [f"{name}_attribute{n} varchar(20)" for n in range(ATTRIBUTES)]
        yield f"CREATE TABLE {name} ({name}_sk int, {', '.join(columns)});"


def channel(chooser):
    """A star join that gives k1, k2, total and share."""
    fact, dimensions = chooser.choice(FACTS), chooser.sample(DIMENSIONS, chooser.randint(2, 5))

    def measure():
        return f"{fact}_measure{chooser.randrange(MEASURES)}"

    def attribute():
        return f"{chooser.choice(dimensions)}_attribute{chooser.randrange(ATTRIBUTES)}"

    keys = attribute(), attribute()
    tests = [f"{fact}_{name}_sk = {name}_sk" for name in dimensions]
    tests += [f"{attribute()} IN ('a', 'b', 'c')", f"{measure()} BETWEEN 100 AND 100 + 50"]
    if chooser.random() < 0.3:
        tests.append(f"{measure()} > (SELECT avg({measure()}) * 1.2 FROM {fact})")
    return f"""
        SELECT {keys[0]} AS k1, {keys[1]} AS k2, sum({measure()} - {measure()}) AS total,
               avg(CASE WHEN {attribute()} = 'x' THEN coalesce({measure()}, 0) END) AS share
        FROM {", ".join([fact, *dimensions])} WHERE {" AND ".join(tests)}
        GROUP BY {", ".join(keys)}"""


def query(chooser):
    channels = " UNION ALL ".join(channel(chooser) for _ in range(chooser.randint(1, 3)))
    return f"""
        WITH sales AS ({channels}), returned AS ({channel(chooser)})
        SELECT s.k1, s.k2, sum(s.total) AS total, sum(s.share) / nullif(sum(r.share), 0) AS ratio,
               rank() OVER (PARTITION BY s.k1 ORDER BY sum(r.total) DESC) AS place
        FROM sales s LEFT JOIN returned r ON r.k1 = s.k1 AND r.k2 = s.k2
        GROUP BY ROLLUP (s.k1, s.k2) ORDER BY place, total LIMIT 100"""


def against_the_peer(files):
    ours = [LINEAGE, "graph", "--format", "json", *(f"--model={file}" for file in files)]
    peer = [sys.executable, TOOLS / "peer_sqlglot.py", *files]
    # Taking turns, so that both meet the same load on the machine.
    rounds = [(cost(*ours).cpu, cost(*peer).cpu) for _ in range(RUNS)]
    own, other = map(min, zip(*rounds, strict=True))
    print(f"lineage graph: {own:.2f} s, peer_sqlglot.py: {other:.2f} s")
    parsing = least_cost(sys.executable, "-c", PARSING, *files).cpu
    print(f"only importing sqlglot and parsing: {parsing:.2f} s, {parsing / other:.2f} of the peer")
    works = [[work_of(code, files) for code in (OUR_WORK, PEERS_WORK)] for _ in range(RUNS)]
    own_work, other_work = map(min, zip(*works, strict=True))
    print(f"without imports or printing: {own_work:.2f} s, and {other_work:.2f} s")
    judge("CPU of the graph alone, as a share of the peer's", own_work / other_work, 0.5)
    return judge("CPU of the whole process, as a share of the peer's", own / other, 0.5)


def work_of(code, files):
    """The CPU seconds of the second call in a process, when all is imported."""
    program = f"import gc, sys, time\n{code}\n{SECOND_CALL}"
    return float(subprocess.check_output([sys.executable, "-c", program, *files], cwd=TOOLS))


def main(files):
    # As pip does on installing, and has done for the peer's sqlglot.
    compileall.compile_dir(ROOT / "lineage", quiet=1)
    with tempfile.TemporaryDirectory() as folder:
        model, chooser = Path(folder, "model.sql"), random.Random(0)
        views = [f"CREATE VIEW q{n} AS {query(chooser)};" for n in range(100)]
        model.write_text("\n".join([*schema(), *views]))
        results = [against_the_peer(files or [model])]
        for name, text in SHAPES.items():
            model.write_text(text)
            for command in (["graph"], ["column", "v.a"]):
                seconds = cost(LINEAGE, *command, "-m", model).cpu
                results.append(judge(f"{name}, {command[0]}, CPU seconds", seconds, 10))
    return not all(results)


if __name__ == "__main__":
    sys.exit(
        main([file for one in sys.argv[1:] for file in sorted(Path(one).resolve().glob("*.sql"))])
    )
