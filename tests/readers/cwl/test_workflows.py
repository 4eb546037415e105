import json
import shutil
import subprocess
from contextlib import suppress
from pathlib import Path

import pytest

from lineage import LineageError, compile_project, load_project
from tests.fuzzing import fuzz, mutate_yaml
from tests.support import MODELS
from tests.targets.tools import program

INGEST, PARTED = Path(__file__).parent / "ingest", Path(__file__).parent / "parted"
TABLES = "CREATE TABLE a.t (x int); CREATE TABLE b.t (x int); CREATE TABLE u (x int);"
TOOL = "{class: CommandLineTool, inputs: [], outputs: []}"


def workflow(steps, inputs="{}"):
    return f"cwlVersion: v1.2\nclass: Workflow\ninputs: {inputs}\noutputs: []\nsteps:\n{steps}\n"


def outline(project):
    return {
        name: [(step.name, step.after, step.tables, step.workflow) for step in one.steps]
        for name, one in project.workflows.items()
        if not one.is_tool
    }


def test_a_tool_has_a_page_to_which_its_steps_lead(tmp_path, cli):
    tool = """
    cwlVersion: v1.2
    class: CommandLineTool
    doc: Loads <b>wards</b>.
    baseCommand: [psql, "postgresql://me:hunter2@db/x"]
    inputs: {year: {type: int, default: 2020, doc: Which year.}}
    outputs: {log: {type: File, outputBinding: {glob: "*.log"}}}
    """
    (tmp_path / "load.cwl").write_text(tool)
    (tmp_path / "main.cwl").write_text(workflow("  one: {run: load.cwl, in: {}, out: [log]}"))
    (tmp_path / "t.sql").write_text(TABLES)
    assert cli("build", "-m", tmp_path, "--out", tmp_path / "site").exit_code == 0
    pages = {p.parent.name: p.read_text() for p in tmp_path.glob("site/**/workflows/*/index.html")}
    [own] = (name for name in pages if "load" in name)
    for part in ("Which year.", "*.log", "psql", "main.cwl", "2020"):
        assert part in pages[own]
    assert "hunter2" not in pages[own] and "<b>wards" not in pages[own]
    assert all(f"{own}/index.html" in page for name, page in pages.items() if name != own)


def test_steps_come_in_order_with_their_tables_and_sub_workflows():
    everything = ("care.visits", "raw.visits", "raw.wards")
    project = load_project(INGEST)
    assert project.warnings == ()
    assert outline(project) == {
        "nightly.cwl": [
            ("fetch", (), (), None),
            ("load", ("fetch",), ("raw.visits", "raw.wards"), "refresh.cwl"),
            ("join", ("load",), ("care.visits",), "refresh.cwl"),
            ("summarize", ("join",), (), "nightly.cwl#summarize"),
        ],
        "nightly.cwl#summarize": [("count", (), ("care.floors",), None)],
        "refresh.cwl": [("fill", (), everything, None), ("index", ("fill",), everything, None)],
    }
    nightly = project.workflows["nightly.cwl"]
    fetch, load, _, summarize = nightly.steps
    assert [socket.type for socket in nightly.inputs] == ["string", "string[]", "boolean?"]
    assert (fetch.runs, fetch.is_remote) == ("https://workflows.invalid/fetch.cwl", True)
    assert (load.scatter, summarize.condition) == (("table",), "$(inputs.publish)")


def test_files_that_steps_run_are_read_without_being_named():
    named = load_project([INGEST / "nightly.cwl", INGEST / "tables.sql"])
    assert outline(named) == outline(load_project(INGEST))


def test_imported_parts_are_read():
    files = {
        "w.cwl": workflow("  s: {run: {$import: parts/inner.cwl}}"),
        "parts/inner.cwl": workflow("  t: {run: ../tool.cwl}"),
        "tool.cwl": "{class: Operation, inputs: {table: {default: u}}}",
    }
    assert outline(load_project({**files, "t.sql": TABLES})) == {
        "inner.cwl": [("t", (), ("u",), None)],
        "w.cwl": [("s", (), (), "inner.cwl")],
    }


def test_directives_stand_for_what_their_files_hold():
    project = load_project(PARTED)
    assert project.warnings == ()
    assert outline(project) == {
        "main.cwl": [
            ("load", (), ("a.t",), None),
            ("again", ("load",), ("b.t",), None),
            ("each", ("again",), (), "main.cwl#each"),
        ],
        "main.cwl#each": [("index", (), (), None)],
    }
    main = project.workflows["main.cwl"]
    assert main.description == "Loads: *one* table.\n\n# Not YAML: [at all"
    assert [(one.name, one.type, one.default) for one in main.inputs] == [
        ("database", "File", ("database.ini",)),
        ("after", "File? | File[]", ()),
        ("bands", "string[]", ("low", "high")),
    ]
    assert [one.type for one in main.outputs] == ["File[][]"]
    assert main.steps[2].condition == "$(inputs.band != 'none')"
    carried = [one.path for one in compile_project(project, "cwl") if one.kind == "model"]
    assert carried == ["model/tables.sql"]


@pytest.mark.heavy
def test_cwltool_follows_the_directives_to_the_same_workflow():
    packed = subprocess.check_output([program("cwltool"), "--pack", PARTED / "main.cwl"], text=True)
    again = load_project({"main.cwl": packed, "t.sql": (PARTED / "tables.sql").read_text()})
    ours, theirs = (one.workflows["main.cwl"] for one in (load_project(PARTED), again))
    assert outline(again) == outline(load_project(PARTED))
    assert ours.description == theirs.description
    assert [(s.name, s.default) for s in ours.inputs] == [
        (s.name, s.default) for s in theirs.inputs
    ]


@pytest.mark.parametrize("path", ["../notes.md", ".hidden/notes.md", "link.md"])
@pytest.mark.parametrize("directive", ["$include", "$import"])
def test_a_file_outside_the_project_is_not_published(tmp_path, directive, path):
    (tmp_path / "model/.hidden").mkdir(parents=True)
    for name in ("notes.md", "model/.hidden/notes.md"):
        (tmp_path / name).write_text("private")
    (tmp_path / "model/link.md").symlink_to(tmp_path / "notes.md")
    (tmp_path / "model/w.cwl").write_text(workflow(f"  {{}}\ndoc: {{{directive}: {path}}}"))
    with pytest.raises(LineageError, match=r"w.cwl:7: error: .* is hidden or outside the project"):
        load_project(tmp_path / "model")


def test_a_remote_text_is_shown_as_its_address():
    text = workflow(
        "  {}\ndoc: {$include: 'https://workflows.invalid/a.md'}\nhints: {$import: //x}"
    )
    described = load_project({"w.cwl": text}).workflows["w.cwl"].description
    assert described == "https://workflows.invalid/a.md"


def test_imports_that_multiply_are_refused():
    files = {f"{n}.yml": json.dumps([{"$import": f"{n + 1}.yml"}] * 9) for n in range(20)}
    with pytest.raises(LineageError, match="times, the limit"):
        load_project({"w.cwl": workflow("  {$import: 0.yml}"), **files, "20.yml": "[]"})


def test_values_that_multiply_are_refused():
    step = "  s: {{run: {}.cwl, in: {{x: [x, x, x, x]}}}}"
    inputs = "{x: {type: Any, default: a}}"
    files = {f"{n}.cwl": workflow(step.format(n + 1), inputs) for n in range(30)}
    with pytest.raises(LineageError, match="values, the limit"):
        load_project(files)


@pytest.mark.parametrize("folder", [INGEST, PARTED])
def test_fuzzed_files_give_a_diagnostic_or_a_project(folder, tmp_path):
    folder = shutil.copytree(folder, tmp_path / "model")
    texts = {path: path.read_text() for path in sorted(folder.rglob("*.[cy][wm]l"))}

    def mutate(path, chance, tokens):
        return path, mutate_yaml(texts[path], chance, tokens)

    def check(mutant):
        path, text = mutant
        path.write_text(text)
        with suppress(LineageError):
            load_project(folder)
        path.write_text(texts[path])

    tokens = ["$import", "$include", "$mixin", "$graph", "#main", "run", "steps", "Workflow", "%00"]
    fuzz(check, texts, mutate, rounds=40, tokens=[*tokens, *(path.name for path in texts)])


def test_a_workflow_needs_no_tables():
    assert load_project(INGEST / "refresh.cwl").warnings == ()


def test_the_example_names_each_of_its_tables():
    project = load_project(MODELS / "climate")
    steps = project.workflows["pipeline.cwl"].steps
    assert sorted(name for step in steps for name in step.tables) == sorted(project.tables)


@pytest.mark.heavy
def test_what_cwltool_packs_reads_as_its_parts_do(tmp_path):
    local = tmp_path / "nightly.cwl"
    text = (INGEST / "nightly.cwl").read_text().replace("https://workflows.invalid/", "")
    text = text.replace("run: refresh", f"run: {INGEST}/refresh")
    local.write_text(text.replace("run: tools", f"run: {INGEST}/tools"))
    fetch = {"cwlVersion": "v1.2", "class": "CommandLineTool", "baseCommand": "true"}
    fetch |= {"inputs": {"day": "string"}, "outputs": {"files": "stdout"}}
    (tmp_path / "fetch.cwl").write_text(json.dumps(fetch))
    packed = subprocess.check_output([program("cwltool"), "--pack", local], text=True)
    tables = (INGEST / "tables.sql").read_text()

    def steps(project):
        return sorted(step[:3] for listed in outline(project).values() for step in listed)

    assert steps(load_project({"p.cwl": packed, "t.sql": tables})) == steps(load_project(INGEST))


@pytest.mark.parametrize(
    ("given", "inputs", "tables", "warning"),
    [
        ("table: {valueFrom: A.T}", "{}", ("a.t",), ""),
        ("table: {default: t}, schema: {default: b}", "{}", ("b.t",), ""),
        ("table: which", "{which: {type: string, default: u}}", ("u",), ""),
        ("table: {source: which, default: u}", "{which: string?}", ("u",), ""),
        ("table: which", "{which: string}", (), ""),
        ("table: {valueFrom: $(inputs.x)}", "{}", (), ""),
        ("table: {default: t}", "{}", (), "could be a.t or b.t"),
        ("table: {default: t}, domain: {default: c}", "{}", (), '"c.t", which the model does not'),
        ("table: {default: uu}", "{}", (), 'did you mean "u"?'),
    ],
)
def test_a_table_is_linked_only_when_it_is_certain(given, inputs, tables, warning):
    text = workflow(f"  s: {{run: {TOOL}, in: {{{given}}}, out: []}}", inputs)
    project = load_project({"w.cwl": text, "t.sql": TABLES})
    assert project.workflows["w.cwl"].steps[0].tables == tables
    assert [warning in str(found) for found in project.warnings] == [True] * bool(warning)


@pytest.mark.parametrize(
    ("given", "table"),
    [
        ("table: {default: t}, domain: {default: shop}", "main_street.t"),
        ("table: {default: t}", "main_street.t"),
        ("table: {default: t}, schema: {default: audit}", "audit.t"),
    ],
)
def test_a_name_means_a_table_before_its_journal(given, table):
    model = """
shop:
  schema: main_street
  tables:
    t:
      columns: [id]
      primary_key: [id]
      invalid.records: {action: INSERT, target: {schema: audit}}
"""
    text = workflow(f"  s: {{run: {TOOL}, in: {{{given}}}, out: []}}")
    project = load_project({"w.cwl": text, "shop.yaml": model})
    assert (project.workflows["w.cwl"].steps[0].tables, project.warnings) == ((table,), ())


def test_a_missing_file_is_a_warning_on_its_line():
    (found,) = load_project({"w.cwl": workflow("  s:\n    run: gone.cwl")}).warnings
    assert str(found).startswith('w.cwl:7: warning: there is no file "gone.cwl"')


@pytest.mark.parametrize(
    ("steps", "wanted"),
    [
        ("  s: {in: {}}", "w.cwl:6: error: the step s runs nothing"),
        ("  - run: x.cwl", "w.cwl:6: error: this entry has no id"),
        (f"  - {{id: s, run: {TOOL}}}\n  - {{id: s}}", 'w.cwl:7: error: the id "s" is repeated'),
        (f"  s:\n    run: {TOOL}\n    in: {{x: nobody/log}}", "w.cwl:8: error: there is no source"),
        (f"  s:\n    run: {TOOL}\n    scatter: x", 'w.cwl:8: error: there is no input "x"'),
        ("  s: {run: w.cwl}", "w.cwl:6: error: w.cwl is run by one of its own steps"),
        ("  s: {run: '#tool'}", 'w.cwl:6: error: there is no process "#tool"'),
        ("  s: {run: {class: Workflw}}", 'did you mean "Workflow"?'),
        ("  s: {run: {class: Workflow}}", "w.cwl:6: error: this workflow has no steps"),
        ("  s: {run: [a, b]}", "w.cwl:6: error: expected a single value"),
        (f"  s: {{run: {TOOL}, in: {{x: s/o}}, out: [o]}}", "in a cycle: s → s"),
        ("  {$import: w.cwl}", "w.cwl:6: error: files bring each other in without end"),
        ("  {$import: x.yml, s: y}", "w.cwl:6: error: $import and $include cannot have other keys"),
        ("  {$import: '#other'}", 'w.cwl:6: error: that file has no "#other"'),
        ("  $import: https://workflows.invalid/steps.yml", "w.cwl:6: error: this part"),
    ],
)
def test_a_fault_names_its_place(steps, wanted):
    with pytest.raises(LineageError) as raised:
        load_project({"w.cwl": workflow(steps)})
    assert wanted in str(raised.value)
