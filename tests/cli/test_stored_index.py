"""`lineage column` with its stored index, judged by the same command without any cache."""

import json
import os
import random
import re
import subprocess
import sys
from pathlib import Path

import duckdb
import pytest

from lineage.cli import indexed_model, partial_read
from lineage.cli.commands import plan
from lineage.diff import model_side
from lineage.graph import stored_index

SEEDS = int(os.environ.get("LINEAGE_RANDOM_EDITS", 3))
FORMATS = ("tree", "tree", "json", "json", "csv", "dot", "mermaid")


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    (tmp_path / "project/models").mkdir(parents=True)
    monkeypatch.chdir(tmp_path / "project")
    monkeypatch.setenv("LINEAGE_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache/index"


@pytest.fixture
def column(cli, monkeypatch):
    """Returns the output, and how it came about: from the "index", a "part" or the "whole"."""
    reads = []
    for how, module in {"whole": indexed_model, "part": partial_read}.items():

        def read(*given, how=how, real=module.read_model):
            reads.append(how)
            return real(*given)

        monkeypatch.setattr(module, "read_model", read)

    def run(*arguments):
        reads[:] = ["index"]
        result, how = cli("column", *arguments), reads[-1]
        with monkeypatch.context() as patch:
            patch.setenv("LINEAGE_CACHE_DIR", __file__)  # no folder can be made in a file
            fresh = cli("column", *arguments)
        assert (result.stdout, result.stderr) == (fresh.stdout, fresh.stderr)
        assert result.exit_code == fresh.exit_code
        return result.output, how

    return run


def write(name, text):
    """The clock tells nothing."""
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(text)
    os.utime(name, (1e9, 1e9))


class Model:
    """Chains of tables, each with the columns a and b."""

    def __init__(self, chooser, language):
        self.chooser, self.language, self.names = chooser, language, [f"t{n}" for n in range(12)]
        self.sources = {f"t{n}": f"t{n - chooser.choice((1, n % 3))}" for n in range(12) if n % 3}
        self.texts = {name: self.text(name) for name in self.names}
        self.files = {name: f"{chooser.choice('xyz')}.{language}" for name in self.names}

    def text(self, name):
        pick, source = self.chooser.choice, self.sources.get(name)
        often = lambda usual, *rare: pick(rare) if self.chooser.random() < 0.1 else usual  # noqa: E731
        lookup = f"(SELECT max(o.a) FROM {pick([*self.names, 'unknown'])} o)"
        value = often(
            pick(("a", "a + b", "b", "CASE WHEN a > 0 THEN b END")), lookup, "max(a)", "c"
        )
        kind, space = pick(("int", "bigint", "numeric")), "\n" * pick((0, 0, 1, 3))
        if self.language == "sql":
            plain = often(f"(a {kind},{space} b int)", "(LIKE t0)", "(a int PRIMARY KEY, b int)")
            query = (
                f"AS SELECT {value} AS a,{space} b FROM {source}{often('', ' WHERE a > {least}')}"
            )
            after = often(
                "", f"COMMENT ON COLUMN {name}.b IS '{kind}';", "UPDATE t0 SET a = b;", "/*"
            )
            end = often(f"\n{after}\n", " ", f" DROP TABLE IF EXISTS t{int(name[1:]) + 1}; ")
            return f"CREATE TABLE {name} {query if source else plain};{end}"
        create = f"      create: {{type: view, from: {source}}}\n" if source else ""
        first = f'source: "{value}"' if source else f"type: {kind}"
        about = pick(("", "", f"description: {kind}", "tags: [pii]"))
        after = often(
            "", "      layer: gold\n", "      odd: key\n", "  header: false\n", "      x: '\n"
        )
        columns = f"      columns:\n      - a: {{{first}}}\n      - b: {{{about}}}\n"
        return f"    {name}:\n{create}{space}{columns}{after}"

    def save(self, folder="models"):
        for old in Path(folder).glob(f"**/*.{self.language}"):
            old.unlink()
        for file in set(self.files.values()):
            texts = (text for name, text in self.texts.items() if self.files[name] == file)
            write(
                f"{folder}/{file}", "d:\n  tables:\n" * (self.language == "yaml") + "".join(texts)
            )


def sound_model(chooser, language, cli):
    while True:
        (model := Model(chooser, language)).save()
        if not cli("check").exit_code:
            return model


@pytest.mark.parametrize("language", ["sql", "yaml"])
@pytest.mark.parametrize("seed", range(SEEDS))
def test_plan_finds_the_same_without_its_short_cuts(seed, language, cli, monkeypatch):
    model = sound_model(chooser := random.Random(seed), language, cli)
    texts = model.texts
    for name in chooser.sample(model.names, 4):
        model.texts = texts | {name: model.text(name) if chooser.random() < 0.7 else ""}
        model.save("old")
        quick = cli("plan", "old", "models", "--format", "json")
        with monkeypatch.context() as patch:
            patch.setattr(plan, "read_beside", lambda *_: None)
            patch.setattr(model_side, "_is_untouched", lambda *_: False)
            assert quick.output == cli("plan", "old", "models", "--format", "json").output


@pytest.mark.parametrize("language", ["sql", "yaml"])
@pytest.mark.parametrize("seed", range(SEEDS))
def test_no_change_gives_a_stale_answer(seed, language, column, cache, cli):
    chooser = random.Random(seed)
    model = sound_model(chooser, language, cli)
    for _ in range(12):
        name, before = chooser.choice(model.names), dict(model.texts)
        match chooser.randrange(16):
            case 0:
                model.texts.pop(name, None)
            case 1:
                model.files[name] = f"{chooser.choice(('w', 'sub/x'))}.{language}"
            case 2:
                settings = ("vars = {least = 1}", "vars = {least = 2}", 'exclude = ["sub/"]', "")
                write("lineage.toml", chooser.choice(settings))
            case 3:
                for file in cache.glob("*"):
                    content, at = file.read_bytes(), chooser.randrange(file.stat().st_size or 1)
                    file.write_bytes(content[:at] + chooser.choice((b"", b"?" + content[at + 1 :])))
            case _:
                model.texts[name] = model.text(name)
        model.save()
        for asked in (name, chooser.choice(model.names)):
            flags = [
                flag for flag in ("--downstream", "--all", "--depth=1") if chooser.random() < 0.4
            ]
            output, _ = column(
                f"{asked}.{chooser.choice('ab')}", *flags, "--format", chooser.choice(FORMATS)
            )
        if re.search("error|gap", output):
            model.texts = before


RAW = "".join(f"CREATE TABLE raw{n} (a int, b int);\n" for n in range(9))
IN_YAML = "d:\n  tables:\n" + "".join(f"    raw{n}:\n      columns: [a, b]\n" for n in range(9))
VIEW = "    v:\n      create: {type: view, from: raw0}\n      columns: [a]"


@pytest.mark.parametrize(
    ("name", "text", "old", "new"),
    [
        ("m.sql", RAW + "CREATE VIEW v AS SELECT a FROM raw0;", "(a int", "(\n\na date"),
        ("m.sql", RAW + "CREATE TABLE v (LIKE raw0);", "(a int", "(\n\na date"),
        ("m.sql", RAW + "CREATE VIEW v AS SELECT a FROM unknown;", "(a int", "(\n\na date"),
        ("m.yaml", IN_YAML + VIEW, "[a, b]", "\n      - a: DATE\n      - b"),
    ],
)
def test_an_edit_reads_only_a_part(name, text, old, new, column):
    write(f"models/{name}", text)
    assert [column("v.a")[1], column("raw5.b", "--format", "svg")[1]] == ["whole", "index"]
    write(f"models/{name}", text.replace(old, new, 1))
    assert [column("v.a")[1], column("raw5.b")[1], column("nothing")[1]] == [
        "part",
        "index",
        "index",
    ]


KEY = "CREATE TABLE s (a int);\n"
FIELD = "CREATE VIEW w AS SELECT {} AS a FROM v;"


@pytest.mark.parametrize(
    ("text", "old", "new"),
    [
        (KEY + "CREATE TABLE w (LIKE s);\nALTER TABLE s RENAME TO u;", "int", "date"),
        (
            KEY + "CREATE TABLE v ();\nALTER TABLE v ADD r s;\n" + FIELD.format("(r).a"),
            "int",
            "date",
        ),
        (
            KEY + "CREATE TYPE t AS (r s);\nCREATE TABLE v (x t);\n" + FIELD.format("((x).r).a"),
            *("int", "date"),
        ),
        (
            KEY + "CREATE FUNCTION f() RETURNS s.a%TYPE LANGUAGE sql RETURN NULL;\n"
            "CREATE VIEW w AS SELECT f() AS a;",
            *("int", "date"),
        ),
        (
            KEY + "CREATE TABLE v () INHERITS (s);\nCREATE VIEW w AS SELECT a FROM s;",
            *("() INHERITS (s)", "(LIKE s)"),
        ),
        ("CREATE TABLE w ();\n" + KEY + "ALTER TABLE w ADD a int;", "(a int", "(\n\na int"),
    ],
    ids=["renamed", "added row type", "type", "%TYPE", "inheritance", "line of ALTER"],
)
def test_an_edit_may_reach_a_table_through_another_statement(text, old, new, column, cli):
    for folder in ("old", "models"):
        write(f"{folder}/m.sql", f"{text}\n{RAW}")
    before = column("w.a")
    write("models/m.sql", f"{text.replace(old, new, 1)}\n{RAW}")
    assert column("w.a")[0] != before[0]
    assert "\n" in new or re.search(r"(column|rows):w\b", cli("plan", "old", "models").stdout)


@pytest.mark.parametrize("file", ["m.sql", "further.sql"])
def test_plan_reads_only_a_part_before_a_table_was_added(file, cli, monkeypatch):
    for folder in ("old", "models"):
        write(f"{folder}/m.sql", RAW)
    write(f"models/{file}", "CREATE VIEW v AS SELECT a FROM raw3;\n" + RAW * (file == "m.sql"))
    reads, real = [], plan.read_model
    monkeypatch.setattr(plan, "read_model", lambda *given: reads.append(1) or real(*given))
    assert "1 change: 1 additive" in cli("plan", "old", "models").stdout
    assert len(reads) == 1


def test_a_table_may_move_to_the_next_file(column):
    for first, second in ((RAW + KEY, ""), (RAW, KEY)):
        write("a.sql", first)
        write("b.sql", second + "CREATE TABLE z (a int);")
        output, _ = column("s.a", "-m", "a.sql", "-m", "b.sql")
    assert "b.sql:1" in output


def manifest(**nodes):
    metadata = {"dbt_schema_version": "https://schemas.getdbt.com/dbt/manifest/v12.json"}
    return json.dumps({"metadata": metadata | {"adapter_type": "postgres"}, "nodes": nodes})


SEED = {"resource_type": "seed", "name": "t", "schema": "s", "original_file_path": "seeds/t.csv"}
CATALOG = {"nodes": {"seed.p.t": {"columns": {"a": {"name": "a", "type": "date", "index": 1}}}}}
DBT = {
    "models/p/dbt_project.yml": "",
    "models/p/target/manifest.json": manifest(**{"seed.p.t": SEED}),
}


@pytest.mark.parametrize(
    ("files", "further", "texts"),
    [
        (
            {"models/m.sql": "\\ir ../t.sql"},
            "t.sql",
            ["CREATE TABLE t (a int);", "CREATE TABLE t (a bit);"],
        ),
        (DBT, "models/p/seeds/t.csv", ["a,b\n", "c,d\n"]),
        (DBT, "models/p/target/catalog.json", [json.dumps(CATALOG), "{}"]),
    ],
)
def test_a_further_file_may_come_change_and_go(files, further, texts, column):
    for name, text in files.items():
        write(name, text)
    outputs = [column("t.a")[0]]
    for text in texts:
        write(further, text)
        outputs.append(column("t.a")[0])
    Path(further).unlink()
    assert column("t.a")[0] == outputs[0] != outputs[1] != outputs[2]


@pytest.mark.parametrize("edited", ["models/m.sql", "t.sql"])
def test_an_edit_during_the_read_is_seen_next_time(edited, cli, column, monkeypatch):
    write("models/m.sql", "\\ir ../t.sql")
    write("t.sql", "CREATE TABLE t (a int);")

    def read(*given, real=indexed_model.read_model):
        project = real(*given)
        write(edited, "CREATE TABLE t (a bit);")
        return project

    with monkeypatch.context() as patch:
        patch.setattr(indexed_model, "read_model", read)
        assert "integer" in cli("column", "t.a").stdout
    assert "bit" in column("t.a")[0]


def test_a_database_is_read_each_time(column, cache):
    for statement in ("CREATE TABLE t (a int)", "ALTER TABLE t ALTER a TYPE text"):
        with duckdb.connect("w.duckdb") as database:
            database.execute(statement)
        assert column("t.a", "-m", "w.duckdb")[1] == "whole"
    assert not cache.exists()


def test_another_version_reads_again(column, monkeypatch):
    write("models/m.sql", RAW)
    column("raw0.a")
    monkeypatch.setattr(stored_index, "program_digest", lambda: "other")
    assert column("raw0.a")[1] == "whole"


@pytest.mark.posix("it looks at permissions")
def test_it_is_private_and_holds_no_secret(column, cache):
    write(
        "models/m.sql",
        "CREATE TABLE t (a text); COMMENT ON TABLE t IS 'from postgresql://u:hunter1@h/d';\n"
        "CREATE VIEW v AS SELECT 'hunter2' AS password, a || '${api_token}' AS b FROM t;\n"
        "CREATE VIEW w AS SELECT dblink_connect('password=hunter4') FROM WHERE;",
    )
    column("v.b", "--var", "api_token=hunter3")
    (file,) = cache.iterdir()
    assert b"hunter" not in file.read_bytes()
    assert [path.stat().st_mode & 0o077 for path in (cache, file)] == [0, 0]


def test_those_used_longest_ago_make_room(cli, column, cache, monkeypatch):
    write("models/m.sql", RAW)
    cli("column", "raw0.a")
    (first,) = cache.iterdir()
    monkeypatch.setattr(stored_index, "MOST_BYTES", first.stat().st_size * 5 // 2)
    os.utime(first, (1e9, 1e9))
    for value in "12":
        cli("column", "raw0.a", "--var", f"x={value}")
    assert (len(list(cache.iterdir())), first.exists()) == (2, False)


def test_an_answer_from_the_index_imports_nothing_heavy(cli):
    write(
        "models/m.sql",
        RAW + "CREATE VIEW v AS SELECT a + 1 AS a FROM raw0 JOIN unknown ON x = 'y';",
    )
    program = f"""
import sys
from lineage.cli import main
from lineage.graph import stored_index
stored_index.program_digest = lambda: {stored_index.program_digest()!r}
for form in {(*FORMATS, "svg")}:
    main(["column", "v.a", "--format", form], standalone_mode=False)
main(["--help"], standalone_mode=False)
sys.exit(" ".join(sys.modules.keys() & {{"sqlglot", "networkx", "yaml", "duckdb"}}) or 0)
"""
    cli("column", "v.a")
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
