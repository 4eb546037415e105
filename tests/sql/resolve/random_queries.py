"""A seeded generator of nested PostgreSQL queries.

Every alias comes from a few names for each type, so names hide each other all the time.
PostgreSQL refuses some of the queries, and decides what the others mean.
"""

import random
from typing import NamedTuple

NAMES = {
    "int": ["a", "b", "c", "id", '"Key"', "year", "value"],
    "text": ["s", "name", '"Mixed Case"', "key", '"order"', "date"],
    "ints": ["xs", "ys"],
    "json": ["j", "doc"],
    "pair": ["pt"],
}
TYPE_OF = {name: kind for kind, names in NAMES.items() for name in names}
SQL_TYPES = {"int": "int", "text": "text", "ints": "int[]", "json": "jsonb", "pair": "pair"}
TABLES = {
    "t1": ["id", "a", "b", "s", "xs", "j"],
    "t2": ["a", "id", "c", "name", "s", "pt"],
    "t3": ['"Key"', "b", '"Mixed Case"', "ys", "xs", "doc"],
    "t4": ["year", "value", "key", '"order"', "date", "id"],
    "other.t1": ["c", "name", "id", "j"],
}
SCHEMA = "CREATE SCHEMA other;\nCREATE TYPE pair AS (n int, label text);\n" + "".join(
    f"CREATE TABLE {table} ({', '.join(f'{c} {SQL_TYPES[TYPE_OF[c]]}' for c in columns)});\n"
    for table, columns in TABLES.items()
)
ALIASES = ["t", "u", "v", "w", "t1", "t2", '"T"', "x", "y", "z", "p", "q"]

# {int} is an expression of that type, {int_query} a subquery of one column, {row} a whole row.
FORMS = {
    kind: [form.strip() for form in forms.replace("\n", ";").split(";") if form.strip()]
    for kind, forms in {
        "int": """
            ({int} + {int}); ({int} * {int}); (- {int}); ({int} % 7); ({int} # {int}); (@ {int})
            ({int} & {int}); ({int} << 1); coalesce({int}, {int}); nullif({int}, {int})
            greatest({int}, {int}); abs({int}); length({text}); position({text} IN {text})
            CASE WHEN {bool} THEN {int} ELSE {int} END; CASE {text} WHEN {text} THEN {int} END
            ({ints})[{int}]; cardinality({ints}); ({pair}).n; CAST({bool} AS integer)
            ({int_query} LIMIT 1); (SELECT max(m) FROM ({int_query}) AS one (m)); ({int})::int4
            extract(day FROM DATE '2020-01-01' + {int})::int; ({int} OPERATOR(pg_catalog.+) {int})
            date_part('day', timestamp 'epoch' AT TIME ZONE 'UTC' + {int} * interval '1 day')::int
            pg_catalog.strpos({text}, {text}); num_nulls(VARIADIC {ints}); (|/ abs({int}))::int
        """,
        "text": """
            ({text} || {text}); upper({text}); ({int})::text; concat_ws('-', {text}, {int})
            substring({text} FROM {int} FOR 2); trim(BOTH {text} FROM {text}); left({text}, {int})
            overlay({text} PLACING {text} FROM 1); ({json} ->> {text}); ({json} #>> ARRAY[{text}])
            ({pair}).label; ({text_query} LIMIT 1); array_to_string({ints}, {text})
            md5({row}::text); ROW({int}, {text})::text; ({text} COLLATE "C"); trim({text})
            format('%s%s', {text}, {int}); to_char({int}, '999'); normalize({text}, NFC)
            make_interval(days => {int})::text; ({json} -> 'k' ->> 0); substring({text}, 1, 2)
            CASE WHEN {bool} THEN {text} WHEN {bool} THEN E'a\\n' ELSE $$b$$ END
            xmlelement(NAME e, {text})::text; split_part({text}, ',', 1); current_user::text
        """,
        "bool": """
            ({int} = {int}); ({int} < {int}); ({text} <> {text}); ({bool} AND {bool})
            ({bool} OR {bool}); (NOT {bool}); ({int} IS NULL); ({text} IS DISTINCT FROM {text})
            ({int} BETWEEN {int} AND {int}); ({int} NOT BETWEEN SYMMETRIC {int} AND 3)
            ({int} IN ({int}, {int})); ({int} IN ({int_query})); ({text} NOT IN ({text_query}))
            ({int} = ANY ({ints})); ({int} > ALL ({int_query})); ({int} <> SOME ({int_query}))
            EXISTS ({any_query}); (({int}, {text}) IN ({pair_query})); ({text} LIKE {text})
            ({text} NOT ILIKE {text} ESCAPE '!'); ({text} SIMILAR TO {text}); ({text} ~* 'a')
            ({ints} @> {ints}); ({ints} && {ints}); ({json} ? {text}); ({bool} IS NOT TRUE)
            ({row} IS NOT NULL); ({text} NOTNULL); (({int}, {int}) < ({int}, {int}))
            ({text} LIKE ANY (ARRAY[{text}, {text}])); ({text} !~~ {text}); ({text} ^@ {text})
            ({int} IN (VALUES ({int}), ({int}))); ({json} @? '$.k'); ({text} ~<~ {text})
        """,
        "ints": """
            ARRAY[{int}, {int}]; ({ints} || {int}); ({ints})[{int}:{int}]; ({ints})[:{int}]
            ({ints})[{int}:]; ARRAY({int_query}); array_remove({ints}, {int})
        """,
        "json": """
            to_jsonb({row}); jsonb_build_object('k', {int}); ({json} -> {text}); ({json} - {text})
            ({json})['k']; row_to_json({row})::jsonb; ({json} || {json}); ({json} #- '{{k}}')
        """,
        "pair": "ROW({int}, {text})::pair; CAST(({int}, {text}) AS pair)",
        "int_aggregate": """
            count(*)::int; sum({int})::int; count(DISTINCT {text})::int; max({int})
            min({int}) FILTER (WHERE {bool}); (count(*) FILTER (WHERE {bool}))::int
            percentile_disc(0.5) WITHIN GROUP (ORDER BY {int}); count({row})::int
            mode() WITHIN GROUP (ORDER BY {int}); (rank(1) WITHIN GROUP (ORDER BY {int}))::int
            count(DISTINCT ({int}, {text}))::int; bool_or({bool})::int; bit_or({int})
            pg_catalog.max({int}) FILTER (WHERE {bool}); pg_catalog.count(*)::int
        """,
        "text_aggregate": "max({text}); string_agg({text}, ',' ORDER BY {int} DESC, {text})",
        "ints_aggregate": "array_agg({int} ORDER BY {text} NULLS FIRST); array_agg(DISTINCT {int})",
        "json_aggregate": "jsonb_agg({row}); jsonb_object_agg(coalesce({text}, ''), {int})",
        "pair_aggregate": "(array_agg({pair}))[1]",
        "int_window": """
            (row_number() OVER {window})::int; (sum({int}) OVER {window})::int
            lag({int}, 1, {int}) OVER {window}; (count(*) OVER {window})::int
            pg_catalog.min({int}) FILTER (WHERE {bool}) OVER {window}
            max({int}) FILTER (WHERE {bool}) OVER {window}; nth_value({int}, 2) OVER {window}
        """,
        "frame": """
            ROWS BETWEEN 1 PRECEDING AND CURRENT ROW; RANGE UNBOUNDED PRECEDING
            GROUPS BETWEEN 1 PRECEDING AND 1 FOLLOWING EXCLUDE TIES
        """,
    }.items()
}
CONSTANTS = {
    "int": "1::int",
    "text": "'k'::text",
    "bool": "true",
    "ints": "ARRAY[1, 2]",
    "json": """'{"k": 1}'::jsonb""",
    "pair": "'(1,k)'::pair",
}
# A call in FROM, the types of its columns, and their names without an alias list.
TABLE_FUNCTIONS = [
    ("unnest({ints})", ["int"], None),
    ("unnest({ints}, string_to_array({text}, ','))", ["int", "text"], None),
    ("generate_series(1, least({int}, 3))", ["int"], None),
    ("pg_catalog.generate_subscripts({ints}, 1)", ["int"], None),
    ("regexp_split_to_table({text}, ',')", ["text"], None),
    ("upper({text})", ["text"], None),
    ("jsonb_each(jsonb_build_object('k', {json}))", ["text", "json"], ["key"]),
    ("jsonb_array_elements(jsonb_build_array({json}))", ["json"], None),
    ("unnest(ARRAY[{pair}])", ["int", "text"], None),
    ("jsonb_populate_record({pair}, '{{}}')", ["int", "text"], None),
    (
        "ROWS FROM (unnest({ints}), jsonb_object_keys(jsonb_build_object('k', {int})))",
        ["int", "text"],
        None,
    ),
]


class Item(NamedTuple):
    """An item of FROM. `bare` lists the columns of its star, which need no qualifier."""

    sql: str
    aliases: dict[str, list[str]]
    bare: list[str]


class Scope(NamedTuple):
    levels: tuple[list[Item], ...] = ()
    """Innermost first."""
    ctes: tuple[tuple[str, list[str]], ...] = ()
    windows: tuple[str, ...] = ()

    def inside(self, items):
        return Scope((items, *self.levels), self.ctes)


class Generator(random.Random):
    def chance(self, probability):
        return self.random() < probability

    def kinds(self, most=4):
        return self.choices(list(NAMES), [8, 5, 1, 1, 0.5], k=self.randint(1, most))

    def names(self, kinds):
        taken = []
        for kind in kinds:
            free = [name for name in NAMES[kind] if name not in taken]
            taken.append(self.choice(free) if free else f"extra{len(taken)}")
        return taken

    def fill(self, form, scope, depth):
        generator = self

        class Parts(dict):
            def __missing__(self, key):
                return generator.part(key, scope, depth)

        return form.format_map(Parts())

    def part(self, key, scope, depth):
        if key.endswith("_query"):
            kinds = {"any_query": None, "pair_query": ["int", "text"]}.get(key, [key[:-6]])
            return self.query(scope, depth - 1, kinds, closed=True)[0]
        if key in ("row", "window"):
            return getattr(self, key)(scope, depth)
        return self.expression(key, scope, depth)

    def expression(self, kind, scope, depth):
        if kind == "bool" and depth <= 0:
            return self.fill("({int} <= {int})", scope, 0)
        if kind != "bool" and (depth <= 0 or self.chance(0.55)):
            return self.column(kind, scope)
        return self.fill(self.choice(FORMS[kind]), scope, depth - 1)

    def column(self, kind, scope):
        levels = scope.levels if self.chance(0.35) else scope.levels[:1]
        found, hidden = [], set()
        for items in levels:
            bare = [name for item in items for name in item.bare]
            found += [name for name in bare if bare.count(name) == 1] * 2
            for alias, columns in (pair for item in items for pair in item.aliases.items()):
                if alias not in hidden:
                    forms = ["{}.{}"] * 12 + ["({}).{}", "({}.*).{}"] * ("." not in alias)
                    unique = [name for name in columns if columns.count(name) == 1]
                    found += [self.choice(forms).format(alias, name) for name in unique]
                    hidden.add(alias)
        found = [text for text in found if TYPE_OF.get(text.rpartition(".")[2]) == kind]
        return self.choice(found) if found else CONSTANTS[kind]

    def row(self, scope, depth):
        aliases = [alias for items in scope.levels[:1] for item in items for alias in item.aliases]
        alias = self.choice(aliases or [""])
        return f"({alias}.*)" if "." in alias or (alias and self.chance(0.4)) else alias or "ROW(1)"

    def window(self, scope, depth):
        if scope.windows and self.chance(0.6):
            return self.choice([*scope.windows, "(w1 ORDER BY {int})"]).format(
                int=self.expression("int", scope, 0)
            )
        form = self.choice(["()", "(PARTITION BY {text})", "(PARTITION BY {int} ORDER BY {text})"])
        if self.chance(0.3):
            form = f"(ORDER BY {{int}} DESC {self.choice(FORMS['frame'])})"
        return self.fill(form, scope, depth)

    def query(self, scope, depth, kinds=None, closed=False):
        """Its text and its columns' names. A `closed` one has no ORDER BY or LIMIT of its own."""
        prefix = ""
        if depth > 0 and self.chance(0.25):
            prefix, scope = self.ctes(scope, depth - 1)
        if depth > 0 and self.chance(0.2):
            sql, names = self.set_operation(scope, depth - 1, kinds or self.kinds())
            tail = self.choice(["", "", " ORDER BY 1", f" ORDER BY {names[-1]} LIMIT 9"])
            return prefix + sql + ("" if closed else tail), names
        sql, names = self.select(scope, depth, kinds, closed)
        return prefix + sql, names

    def set_operation(self, scope, depth, kinds):
        sql, names = self.branch(scope, depth, kinds)
        for _ in range(self.randint(1, 3)):
            operator = self.choice(["UNION", "UNION ALL", "INTERSECT", "EXCEPT", "EXCEPT ALL"])
            if self.chance(0.1):
                sql += f" {operator} {self.values(scope, kinds)}"
            else:
                sql += f" {operator} {self.branch(scope, depth, kinds)[0]}"
        return sql, names

    def branch(self, scope, depth, kinds):
        if self.chance(0.6):
            return self.select(scope, depth, kinds, closed=True)
        sql, names = self.query(scope, depth, kinds)
        return f"({sql})", names

    def values(self, scope, kinds):
        rows = [", ".join(self.expression(kind, scope, 0) for kind in kinds) for _ in range(2)]
        return f"VALUES ({'), ('.join(rows)})"

    def ctes(self, scope, depth):
        recursive, parts = self.chance(0.25), []
        for name in self.sample(
            ["c1", "c2", "r", *([] if recursive else ["t1", "t2"])], self.randint(1, 2)
        ):
            tail = ""
            if recursive and self.chance(0.7):
                sql, columns, tail = self.recursion(name, scope, depth)
                head = f"{name} ({', '.join(columns)}, step)"
            else:
                sql, columns = self.query(scope, depth)
                listed, columns = self.alias_list(columns)
                head = name + listed
            hint = self.choice(["", "", "", "MATERIALIZED ", "NOT MATERIALIZED "])
            parts.append(f"{head} AS {hint}({sql}){tail}")
            if "SET" in tail:
                columns = [*columns, "step", *(["seq"] if "SEARCH" in tail else [])]
                columns += ["looped", "trail"] if "CYCLE" in tail else []
            elif head.endswith("step)"):
                columns = [*columns, "step"]
            others = tuple(cte for cte in scope.ctes if cte[0] != name)
            scope = scope._replace(ctes=(*others, (name, columns)))
        return f"WITH {'RECURSIVE ' * recursive}{', '.join(parts)} ", scope

    def recursion(self, name, scope, depth):
        kinds = self.choices(["int", "text"], k=self.randint(1, 3))
        columns = self.names(kinds)
        start = f"SELECT *, 1 FROM ({self.query(scope, depth - 1, kinds)[0]}) AS start"
        table = self.choice(["t3", "t4"])
        items = [
            Item("", {name: columns}, columns),
            Item("", {table: TABLES[table]}, TABLES[table]),
        ]
        inner = scope._replace(ctes=()).inside(items)
        outputs = ", ".join(self.expression(kind, inner, 1) for kind in kinds)
        test = self.expression("bool", inner, 0)
        step = f"SELECT {outputs}, step + 1 FROM {name} JOIN {table} ON {test}"
        search = (
            f" SEARCH {self.choice(['DEPTH', 'BREADTH'])} FIRST BY {', '.join(columns[:2])} SET seq"
        )
        cycle = f" CYCLE {columns[-1]} SET looped USING trail"
        tail = self.choice(["", "", "", "", search, cycle, search + cycle])
        return f"{start} UNION ALL {step} WHERE step < 2", columns, tail

    def alias_list(self, columns, probability=0.25):
        count = self.randint(1, len(columns))
        if not self.chance(probability) or not all(name in TYPE_OF for name in columns[:count]):
            return "", columns
        names = self.names([TYPE_OF[name] for name in columns[:count]])
        return f" ({', '.join(names)})", names + columns[count:]

    def item(self, scope, left, depth, taken):
        alias = self.choice([name for name in ALIASES if name not in taken] or [f"n{len(taken)}"])
        roll = self.random()
        if roll < 0.2 and depth > 0:
            return self.join(scope, left, depth, taken)
        taken.add(alias)
        if roll < 0.4 and depth > 0:
            lateral = left and self.chance(0.5)
            sql, columns = self.query(scope.inside(left) if lateral else scope, depth - 1)
            sql = f"{'LATERAL ' if lateral else ''}({sql})"
        elif roll > 0.88:
            return self.function(scope.inside(left), alias)
        elif roll > 0.84:
            kinds = self.kinds(2)
            columns = self.names(kinds)
            sql = (
                f"LATERAL ({self.values(scope.inside(left), kinds)}) {alias} ({', '.join(columns)})"
            )
            return Item(sql, {alias: columns}, columns)
        else:
            sql, columns = self.table(scope)
            if (relation := sql.rpartition(".")[2]) not in taken and self.chance(0.4):
                taken.add(relation)
                return Item(sql, {self.choice([sql, relation]): columns}, columns)
            sql = f"ONLY {sql}" if "." in sql and self.chance(0.1) else sql
        listed, columns = self.alias_list(columns)
        return Item(f"{sql} {self.choice(['AS ', ''])}{alias}{listed}", {alias: columns}, columns)

    def table(self, scope):
        if scope.ctes and self.chance(0.6):
            return self.choice(scope.ctes)
        name = self.choice(list(TABLES))
        is_qualified = name in dict(scope.ctes) or ("." not in name and self.chance(0.1))
        return f"public.{name}" if is_qualified else name, TABLES[name]

    def function(self, scope, alias):
        form, kinds, own_names = self.choice(TABLE_FUNCTIONS)
        sql = self.choice(["", "LATERAL "]) + self.fill(form, scope, 1)
        if self.chance(0.1):
            columns = self.names(["int", "text"])
            call = self.fill("jsonb_to_record(jsonb_build_object('a', {int}))", scope, 1)
            sql = f"{call} AS {alias} ({columns[0]} int, {columns[1]} text)"
            return Item(sql, {alias: columns}, columns)
        if own_names and self.chance(0.5):
            return Item(f"{sql} AS {alias}", {alias: own_names}, [*own_names, "value", "value"])
        columns = self.names(kinds)
        if self.chance(0.3):
            sql, columns = f"{sql} WITH ORDINALITY", [*columns, "place"]
        return Item(f"{sql} AS {alias} ({', '.join(columns)})", {alias: columns}, columns)

    def join(self, scope, outside, depth, taken):
        side = self.choice(["", "INNER ", "LEFT ", "LEFT OUTER ", "RIGHT ", "FULL "])
        left = self.item(scope, outside, depth - self.chance(0.6), taken)
        visible = outside if side in ("RIGHT ", "FULL ") else [*outside, left]
        right = self.item(scope, visible, depth - 1, taken)
        shared = [name for name in left.bare if name in right.bare]
        aliases, keys = {**left.aliases, **right.aliases}, []
        is_clear = all(left.bare.count(n) == right.bare.count(n) == 1 for n in shared)
        nested = f"({right.sql})" if len(right.aliases) > 1 and right.sql[-1] != ")" else right.sql
        if shared and is_clear and self.chance(0.15):
            sql, keys = f"{left.sql} NATURAL {side}JOIN ({right.sql})", shared
            sql = (
                sql
                if " JOIN " in right.sql and len(right.aliases) > 1
                else f"{left.sql} NATURAL {side}JOIN {right.sql}"
            )
        elif shared and is_clear and self.chance(0.5):
            keys = self.sample(shared, self.randint(1, min(2, len(shared))))
            sql = f"{left.sql} {side}JOIN {nested} USING ({', '.join(keys)})"
            if "k" not in taken and self.chance(0.15):
                taken.add("k")
                sql, aliases = f"{sql} AS k", {**aliases, "k": keys}
        elif len(right.aliases) == 1 and self.chance(0.1):
            sql = f"{left.sql} CROSS JOIN {nested}"
        else:
            test = self.expression("bool", scope.inside([left, right]), depth - 1)
            sql = f"{left.sql} {side}JOIN {nested} ON {test}"
        bare = keys + [name for name in left.bare + right.bare if name not in keys]
        if "jn" not in taken and self.chance(0.12):
            taken.add("jn")
            listed, bare = self.alias_list(bare)
            return Item(f"({sql}) AS jn{listed}", {"jn": bare}, bare)
        return Item(f"({sql})" if self.chance(0.3) else sql, aliases, bare)

    def select(self, outer, depth, kinds, closed):
        items, taken = [], set()
        for _ in range(self.choice([1, 1, 1, 2, 2, 3][: 4 + depth * 2])):
            items.append(self.item(outer, list(items), depth, taken))
        scope = outer.inside(items)
        clauses = [f"FROM {', '.join(item.sql for item in items)}"]
        if self.chance(0.5):
            clauses.append(f"WHERE {self.expression('bool', scope, depth)}")
        if self.chance(0.2):
            outputs, names, keys = self.grouped(scope, depth, kinds or self.kinds(), clauses)
        else:
            outputs, names = self.outputs(scope, depth, kinds, clauses)
            keys = [self.expression("int", scope, 1), *([self.choice(names)] if kinds else []), "1"]
        first, head = self.choice(keys), "SELECT"
        if self.chance(0.1):
            head, first = "SELECT DISTINCT", "1"
        elif self.chance(0.08):
            head = f"SELECT DISTINCT ON ({first})"
        if not closed and self.chance(0.3):
            rest = f", {self.choice(keys)} DESC" if head != "SELECT DISTINCT" else ""
            cuts = ["", "LIMIT 9", "OFFSET 1", "LIMIT ALL", "FETCH FIRST 9 ROWS WITH TIES"]
            cuts += ["LIMIT (SELECT count(b) FROM t3) OFFSET 0"]
            clauses.append(
                f"ORDER BY {first}{self.choice(['', '', ' USING >'])}{rest} {self.choice(cuts)}"
            )
        return " ".join([head, ", ".join(outputs), *clauses]), names

    def outputs(self, scope, depth, kinds, clauses):
        outputs, names = [], []
        if not kinds and self.chance(0.4):
            stars = {"*": [name for item in scope.levels[0] for name in item.bare]}
            stars |= {f"{a}.*": c for item in scope.levels[0] for a, c in item.aliases.items()}
            star = self.choice(["*", self.choice(list(stars))])
            outputs, names = [star], list(stars[star])
        if not kinds and self.chance(0.05):
            outputs, names = [*outputs, self.fill("({pair}).*", scope, 1)], [*names, "n", "label"]
        if self.chance(0.1):
            named = "WINDOW w1 AS (PARTITION BY {text}), w2 AS (w1 ORDER BY {int})"
            clauses.append(self.fill(named, scope, 1))
            scope = scope._replace(windows=("w1", "w2"))
        if not kinds and self.chance(0.2):  # PostgreSQL names it
            form = self.choice(FORMS[self.choice(["int", "text", "bool", "ints", "json"])])
            outputs, names = [*outputs, self.fill(form, scope, 1)], [*names, "unnamed"]
        kinds = kinds or self.kinds(3)
        for kind, name in zip(kinds, self.names(kinds), strict=True):
            value = self.expression(kind, scope, depth)
            if kind == "int" and self.chance(0.6 if scope.windows else 0.1):
                value = self.fill(self.choice(FORMS["int_window"]), scope, 1)
            elif kind == "int" and self.chance(0.03):
                value = self.fill("unnest({ints})", scope, 1)
            own = value.rpartition(".")[2]
            is_bare = own in TYPE_OF and own not in names and self.chance(0.6)
            outputs.append(value if is_bare else f"{value} AS {name}")
            names.append(own if is_bare else name)
        return outputs, names

    def grouped(self, scope, depth, kinds, clauses):
        own = Scope(scope.levels[:1], scope.ctes)
        outputs, keys, names = [], [], self.names(kinds)
        for position, (kind, name) in enumerate(zip(kinds, names, strict=True), 1):
            if self.chance(0.5):
                value = self.expression(kind, own, 1)
                keys.append(self.choice([value, value, str(position), name]))
            else:
                value = self.fill(self.choice(FORMS[f"{kind}_aggregate"]), own, min(depth, 1))
            outputs.append(f"{value} AS {name}")
        keys += [self.column("int", own)] * self.chance(0.4)
        listed = ", ".join(keys)
        forms = [listed] * 5 + [f"ROLLUP ({listed})", f"CUBE (({listed}))", f"({listed})"]
        forms += [f"DISTINCT {listed}, GROUPING SETS (({listed}), ROLLUP ({listed}), ())"]
        clauses += [f"GROUP BY {self.choice(forms)}"] if keys else []
        total = self.fill(self.choice(FORMS["int_aggregate"]), own, 0)
        clauses += [f"HAVING {total} > 0"] * self.chance(0.3)
        return outputs, names, [total, self.choice(names), "1"]


def random_view(seed, depth=None):
    """The statement that creates the view `v<seed>`."""
    generator = Generator(seed)
    sql, names = generator.query(Scope(), depth or generator.randint(1, 3))
    is_clear = len(set(names)) == len(names)
    listed = "" if is_clear else f" ({', '.join(f'o{n}' for n in range(len(names)))})"
    return f"CREATE VIEW v{seed}{listed} AS {sql};\n"
