"""The judge for Spark and Trino, which take too long over a query to be asked one at a time."""

import re
from itertools import count
from typing import NamedTuple

from lineage.model import DataType, LineageError
from lineage.sql.types.builtin_functions import SET_RETURNING
from tests.transpile import samples
from tests.transpile.judge import AS_TEXT, is_same, is_stop

BATCH = 25
GIVES_ROWS = re.compile(rf"(?<!FROM )\b({'|'.join(SET_RETURNING)})\(")


class Question(NamedTuple):
    written: str
    sql: str
    """The engine's text of the expression, which gives NULL where PostgreSQL fails."""
    datatype: DataType
    exact: bool
    wanted: list
    failing: list


class BatchJudge:
    """`ask` takes SQL and gives rows. What the dialect refuses is listed in `refused`."""

    def __init__(self, judge, engine, ask):
        self.judge, self.engine, self._ask = judge, engine, ask
        self.refused = []

    def sample_table(self):
        """The query for t, in the engine's SQL."""
        return self.compile(samples.fill(len(self.judge.ids), leaving_out="time"), width=0)[0]

    def rows(self, sql):
        try:
            return [tuple(row) for row in self._ask(sql)]
        except Exception as error:  # either driver's error is the answer
            return error

    def faults(self, expressions, *, errors=False):
        """For pairs of an expression over t and whether it is exact: how the answers differ.

        With `errors`, one row on which PostgreSQL fails must make the engine fail too.
        """
        questions, faults = [], []
        for written, exact in expressions:
            if GIVES_ROWS.search(written) or "SELECT" in written:
                faults += self._row_faults(written, exact)
            elif question := self._question(written, exact):
                questions.append(question)
        for at in range(0, len(questions), BATCH):
            faults += self._batch_faults(questions[at : at + BATCH])
        for question in (q for q in questions if errors and q.failing):
            text = self.compile(f"SELECT id, {question.written} FROM t")[0]
            got = self.rows(f"{text} WHERE id = {question.failing[0]}")
            if not isinstance(got, Exception):
                faults.append(f"{question.written} gives {got}, not an error")
        return faults

    def _stop_faults(self, written, stops, *, may_go_on=False):
        """The rows in `stops` must stop with that message, unless they `may_go_on`."""
        value, failing = self._comparable(written)
        try:
            text = self.compile(f"SELECT id, {value} FROM t")[0]
        except LineageError:  # `faults` counts the refusal
            return []
        faults = []
        for n in sorted(stops.keys() - failing):
            got = self.rows(f"{text} WHERE id = {n}")
            if is_stop(got, stops[n]):
                continue
            if may_go_on:
                faults += self.faults([(f"CASE WHEN id = {n} THEN {written} END", False)])
            else:
                faults.append(f"{written} gives {got} for {self.judge.inputs(written, n)}")
        return faults

    def faults_within_limits(self, expressions, *, may_go_on=False):
        """For triples of an expression, whether it is exact, and its `rows_beyond` a limit."""
        others, faults = [], []
        for written, exact, stops in expressions:
            if stops:
                faults += self._stop_faults(written, stops, may_go_on=may_go_on)
                written = f"CASE WHEN id NOT IN ({_listed(stops)}) THEN {written} END"
            others.append((written, exact))
        return faults + self.faults(others)

    def query_faults(self, query, model="", exact=True):
        """The query must order its rows."""
        if model:
            self.judge.postgres.execute(model)
        cursor = self.judge.postgres.execute(query)
        wanted = cursor.fetchall()
        try:
            text, types = self.compile(query, model, len(cursor.description))
        except LineageError as error:
            return self._refuse(query, error) or []
        got = self.rows(text)
        if isinstance(got, Exception) or len(got) != len(wanted):
            return [f"{query} gives {str(got)[:300]}, not {str(wanted)[:100]}"]
        return [
            f"{query} gives {ours}, not {theirs}"
            for ours, theirs in zip(got, wanted, strict=True)
            if not all(map(is_same, ours, theirs, types, [exact] * len(types)))
        ][:1]

    def misread(self, texts, datatype):
        """The texts of which TRY_CAST gives a value, and not PostgreSQL's."""
        listed = ", ".join(f"({at}, '{text}')" for at, text in enumerate(texts))
        as_text = "::text" * datatype.startswith((*AS_TEXT, "uuid"))
        value = f"TRY_CAST(v AS {datatype}){as_text}"
        query, (_, held) = self.compile(f"SELECT n, {value} FROM (VALUES {listed}) AS g (n, v)")
        read = {texts[at]: got for at, got in self._ask(query) if got is not None}
        assert read
        asked = {text: f"SELECT '{text}'::{datatype}{as_text}" for text in read}
        wanted = {text: self.judge.rows("postgres", sql) for text, sql in asked.items()}
        return [
            (text, got)
            for text, got in read.items()
            if isinstance(wanted[text], Exception) or not is_same(got, *wanted[text][0], held, True)
        ]

    def compile(self, query, model="", width=2):
        return self.judge.compile(query, self.engine, model, width=width)[:2]

    def _refuse(self, written, error):
        assert error.diagnostics[0].code == "UnsupportedByTarget", error
        self.refused.append((written, error.diagnostics[0].message))

    def _comparable(self, written):
        name = self.judge.type_name(written)
        assert name, f"PostgreSQL refuses {written}"
        is_exact = not name.startswith((*AS_TEXT, "uuid"))
        value = written if is_exact else f"({written})::text"
        failing = self.judge.postgres.execute("SELECT failing_rows(%s)", [f"SELECT {value} FROM t"])
        return value, [n for (n,) in failing]

    def _row_faults(self, written, exact):
        value, failing = self._comparable(written)
        key = "" if "json" in self.judge.type_name(value) else ', v COLLATE "C"'
        key = key if self.judge.type_name(value) == "text" else key[:3]
        rows = f"(SELECT * FROM t WHERE id NOT IN ({_listed(failing)})) AS t"
        query = f"SELECT id, v FROM (SELECT id, {value} AS v FROM {rows}) AS found ORDER BY id{key}"
        return self.query_faults(query, exact=exact)

    def _question(self, written, exact):
        value, failing = self._comparable(written)
        guarded = f"CASE WHEN id NOT IN ({_listed(failing)}) THEN {value} END" if failing else value
        query = f"SELECT id, {guarded} AS x FROM t"
        try:
            text, (_, datatype) = self.compile(query)
        except LineageError as error:
            return self._refuse(written, error)
        sql = re.fullmatch(r"(?s)SELECT\s+t.id AS \w+,(.*) AS \w+\sFROM t AS t", text)
        try:
            wanted = [row[1] for row in self.judge.postgres.execute(f"{query} ORDER BY id")]
        except Exception:  # it fails whatever the row, or Python cannot hold its value
            return None
        assert sql, text
        return Question(written, sql[1], datatype, exact, wanted, failing)

    def _batch_faults(self, questions):
        values = ", ".join(question.sql for question in questions)
        rows = self.rows(f"SELECT id, {values} FROM t")
        if isinstance(rows, Exception):
            if len(questions) == 1:
                return [f"{questions[0].written} stops ({' '.join(str(rows).split())[:260]})"]
            step = max(len(questions) // 5, 1)
            parts = (questions[at : at + step] for at in range(0, len(questions), step))
            return [fault for part in parts for fault in self._batch_faults(part)]
        _, *columns = zip(*sorted(rows, key=lambda row: row[0]), strict=True)
        return [
            f for pair in zip(questions, columns, strict=True) for f in self._differences(*pair)
        ]

    def _differences(self, question, values):
        datatype = question.datatype or DataType("")
        return [
            f"{question.written} gives {got!r}, not {wanted!r} "
            f"for {self.judge.inputs(question.written, n)}"
            for n, got, wanted in zip(count(1), values, question.wanted)
            if not is_same(got, wanted, datatype, question.exact)
        ][:1]


def _listed(ids):
    return ", ".join(map(str, [0, *ids]))
