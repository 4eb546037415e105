"""Seeded PL/pgSQL functions of (a integer, b numeric, s text) that read the table `rates`."""

import random

TYPES = {
    "int": ["integer", "bigint", "rates.k%TYPE"],
    "num": ["numeric(9, 2)", "numeric(10, 1)", "rates.n%TYPE"],
    "text": ["text", "varchar(60)"],
}
COLUMNS = {"int": "k", "num": "n", "text": "label"}


class RandomFunction:
    def __init__(self, seed, callees=()):
        self.random, self.callees = random.Random(seed), callees
        self.name = f"f{seed}"
        self.kind = self.random.choice(list(TYPES))
        self.scope = {"a": "int", "b": "num", "s": "text"}
        self.looks_up = self.random.random() < 0.7
        strict = "STRICT" if self.random.random() < 0.15 else ""
        returns = {"int": "integer", "num": "numeric(3, 1)", "text": "varchar(2)"}[self.kind]
        self.sql = (
            f"CREATE FUNCTION {self.name}(a integer, b numeric, s varchar(1)) RETURNS {returns}"
            f" {strict} LANGUAGE plpgsql AS $$\n{self.block(2, is_last=True)}\n$$;\n"
        )

    def pick(self, *choices):
        choice = self.random.choice(choices)
        return choice() if callable(choice) else choice

    def variable(self, kind):
        names = [name for name, own in self.scope.items() if own == kind]
        return self.random.choice(names)

    def value(self, kind, depth=2):
        def of(other):
            return self.value(other, depth - 1)

        if not depth or self.random.random() < 0.3:
            constant = {"int": "3", "num": "1.25", "text": "'x'::text"}[kind]
            numbered = {"int": "$1", "num": "$2", "text": "$3"}[kind]
            return self.pick(constant, numbered, *[self.variable(kind)] * 5)
        callees = [one.name for one in self.callees if one.kind == kind]
        if callees and self.random.random() < 0.12:
            return f"{self.pick(*callees)}({of('int')}, {of('num')}, {of('text')})"
        if kind == "int":
            return self.pick(
                lambda: f"({of('int')} {self.pick('+', '-')} {of('int')})::int",
                lambda: f"(12 / {self.variable('int')})::int",
                lambda: f"length({of('text')})",
                lambda: f"coalesce({of('int')}, 2)::int",
            )
        if kind == "num":
            return self.pick(
                lambda: f"({of('num')} + {of('int')})",
                lambda: f"({of('num')} * 0.5)",
                lambda: f"coalesce({of('num')}, 0.75)",
            )
        return self.pick(lambda: f"({of('text')} || {of('int')})", lambda: f"upper({of('text')})")

    def test(self):
        kind = self.pick("int", "int", "num", "text")
        return self.pick(
            lambda: f"{self.value(kind, 1)} {self.pick('<', '=', '<>', '>')} {self.value(kind, 1)}",
            lambda: f"{self.variable('int')} {self.pick('<>', '=', '>')} 0",
            lambda: f"{self.variable(kind)} IS {self.pick('', 'NOT ')}NULL",
            lambda: self.pick("FOUND", "NOT FOUND"),
        )

    def block(self, depth, is_last=False):
        outer, declared = dict(self.scope), []
        for name in self.random.sample(["u", "v", "w", "x"], self.random.randint(1, 3)):
            kind = self.pick(*TYPES)
            default = self.pick("", f" := {self.value(kind, 1)}")
            declared.append(f"{name} {self.pick(*TYPES[kind])}{default};")
            self.scope[name] = kind
        body = self.statements(depth, 5 if is_last else 2) + (self.result() if is_last else "")
        self.scope = outer
        return f"DECLARE {' '.join(declared)}\nBEGIN\n{body}\nEND;"

    def result(self):
        return f"RETURN {self.value('num' if self.kind == 'int' else self.kind)};"

    def statements(self, depth, most=2):
        return "\n".join(self.statement(depth) for _ in range(self.random.randint(1, most)))

    def statement(self, depth):
        kind = self.pick(*TYPES)
        choices = [lambda: f"{self.variable(kind)} := {self.value(kind)};"] * 3
        choices += [lambda: f"{self.variable('int')} = {self.value('num', 1)};"]
        choices += [lambda: f"RAISE NOTICE 'now %', {self.variable(kind)};"]
        choices += [self.lookup] * 2 * self.looks_up
        if depth:
            choices += [lambda: self.branches(depth - 1)] * 5 + [lambda: self.block(depth - 1)]
        return self.pick(*choices)

    def branch(self, depth):
        end = self.pick("", "", "", "", self.result, self.result, "RAISE 'no %', a;")
        return f"{self.statements(depth)} {end}\n"

    def branches(self, depth):
        count, otherwise = self.random.randint(1, 2), self.pick("", f"ELSE {self.branch(depth)}")
        if self.random.random() < 0.25:
            whens = "".join(f"WHEN {n}, {n + 3} THEN {self.branch(depth)}" for n in range(count))
            return f"CASE {self.variable('int')} {whens} {otherwise or 'ELSE NULL;'} END CASE;"
        tests = "ELSIF ".join(f"{self.test()} THEN {self.branch(depth)}" for _ in range(count))
        return f"IF {tests} {otherwise} END IF;"

    def lookup(self):
        kinds = self.random.sample(list(TYPES), self.random.randint(1, 2))
        into = ", ".join(map(self.variable, kinds))
        columns, key = [COLUMNS[kind] for kind in kinds], self.value("int", 1)
        plain, highest = ", ".join(columns), ", ".join(f"max({one})" for one in columns)
        return self.pick(
            f"SELECT {plain} INTO {into} FROM rates WHERE k = {key};",
            f"SELECT {plain} FROM rates WHERE k >= {key} ORDER BY n DESC, k, label INTO {into};",
            f"SELECT {highest} INTO {into} FROM rates WHERE k < {key};",
            f"SELECT {plain} INTO STRICT {into} FROM rates WHERE k = coalesce({key}, 0);",
            f"PERFORM 1 FROM rates WHERE k = {key};",
        )
