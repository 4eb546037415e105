"""Compiling grows in step with the number of entities: 100 take under 15 times as long as 10."""

import sys
import time
from itertools import pairwise

from lineage import Target, compile_project, load_project
from tests.benchmarks.measure import judge
from tests.readers.entities.specs import DEDUPE, entity, mapping, model, rules

FIELDS = {
    "parent": ("string", {"transform": ["trim", "upper"]}),
    "level": ("int", rules("range, min: 0", "not_null")),
    "code": ("string", rules("pattern, regex: '^[A-Z]{3}$'", "unique", on_fail="flag")),
    "price": ("decimal(12,2)", {"transform": [{"to_decimal": [12, 2]}]}),
    "day": ("date", {"transform": [{"parse_date": "ISO8601"}]}),
}


def chain_of(count):
    """Each entity refers to the one before it, and is reconciled with itself."""
    names = [f"e{number}" for number in range(count)]
    kinds, mapped = ({name: pair[at] for name, pair in FIELDS.items()} for at in (0, 1))
    orphans = {
        n: [{"rule": "referential", "via": n, "on_missing": "quarantine"}] for n in names[1:]
    }
    link = {"via": {"parent": "id"}, "cardinality": "many_to_one"}
    check = {"tolerance": 0, "on_fail": "fail"}
    return model(
        {name: entity(kinds, dedupe=DEDUPE, quality=orphans.get(name)) for name in names},
        *(mapping(name, mapped) for name in names),
        relationships=[{"name": b, "from": b, "to": a, **link} for a, b in pairwise(names)],
        reconcile=[
            {"name": name, "left": f"sum({name}.level) by id", "right": f"{name}.level", **check}
            for name in names
        ],
    )


def seconds(count):
    """In this process, since start-up would flatter the ratio."""
    text, start = chain_of(count), time.process_time()
    compile_project(load_project({"model.yaml": text}), Target.SQL)
    return time.process_time() - start


def main():
    seconds(2)
    few, many = min(seconds(10) for _ in range(3)), seconds(100)
    print(f"reading and compiling: {few:.2f} CPU s for 10 entities, {many:.2f} for 100")
    return 0 if judge("100 entities against 10", many / few, 15) else 1


if __name__ == "__main__":
    sys.exit(main())
