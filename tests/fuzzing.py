"""Seeded damage to valid inputs, for the fuzz tests of our own parsers.

    def check(text):
        with suppress(LineageError):
            load_project({"model.yaml": text})

    fuzz(check, [MODEL], mutate_yaml, rounds=100, tokens=["{identifiers}", "$year[1:9]"])

A run is the same every time. `FUZZ_FACTOR=100 pytest -k fuzz` runs a hundred times the rounds,
and `FUZZ_SEED=7` runs other ones.
"""

import copy
import json
import os
import random
import re
import signal
from contextlib import contextmanager

import yaml

ODD_TEXTS = (
    *"\0\t\n\r \"'`\\,;:.#%&*!?|=-+/$@()[]{}<>^~_",
    *(
        "\r\n",
        "\x1b[2J",
        "\x85",
        "\xa0",
        "\u2028",
        "\ufeff",
        "\u202e",
        "é",
        "ß",
        "İ",
        "²",
        "٣",
        "😀",
    ),
    *("", "0", "-1", "1e999", "NaN", "9" * 40, "9" * 5000, "a" * 300, "(" * 300, "null", "true"),
    *("--", "/*", "$$", "{{ x }}", "%s", "{0}", "../", "a.b.c.d", "<script>", "2021-02-30"),
)
ODD_BYTES = (b"\x81", b"\xc3", b"\xe9", b"\xff\xfe", b"\xef\xbb\xbf", b"\0" * 4, b"\xff" * 4)
ODD_VALUES = (
    None,
    True,
    0,
    -1,
    1.5,
    10**30,
    float("inf"),
    [],
    {},
    [None],
    [[]],
    {"a": None},
    {1: 2},
)
HANG_SECONDS = 10


class Hang(BaseException):
    """Not an `Exception`, so that the code under test cannot swallow it."""


def fuzz(check, samples, mutate, *, rounds, tokens=()):
    """Call `check` on mutations of `samples`. Fail with the seed and input if it raises or hangs.

    `check` catches the errors that are diagnostics. `tokens` are words of the language to add.
    """
    samples, first = list(samples), int(os.environ.get("FUZZ_SEED", 0))
    for number in range(rounds * int(os.environ.get("FUZZ_FACTOR", 1))):
        chance = random.Random(f"{first}/{number}")
        mutant = mutate(chance.choice(samples), chance, tokens)
        try:
            with _cpu_limit(HANG_SECONDS):
                check(mutant)
        except (Exception, Hang) as error:
            raise AssertionError(
                f"FUZZ_SEED={first}, round {number}: {error!r:.500} on\n{mutant!r:.20000}"
            ) from error


def mutate_text(text, chance, tokens=()):
    """`text` with a few characters, words or lines cut, repeated, swapped or spliced in."""
    for _ in range(chance.randint(1, 3)):
        pieces = re.findall(chance.choice([r"(?s).", r"\w+|\s+|.", r".*\n|.+"]), text)
        text = "".join(_damaged(pieces, chance, _odd_text(chance, tokens)))
    return text


def mutate_bytes(data, chance, tokens=()):
    """`data` with a few bytes cut, repeated, swapped or spliced in. `tokens` are texts."""
    for _ in range(chance.randint(1, 3)):
        odd = [_odd_text(chance, tokens).encode(), chance.choice(ODD_BYTES), chance.randbytes(1)]
        if chance.random() < 0.5:  # overwriting keeps the offsets of a binary format valid
            at, patch = chance.randint(0, len(data)), chance.choice(odd)[:8]
            data = data[:at] + patch + data[at + len(patch) :]
        else:
            data = b"".join(_damaged([bytes([byte]) for byte in data], chance, chance.choice(odd)))
    return data


def mutate_value(value, chance, tokens=()):
    """A copy of parsed YAML or JSON with a key dropped or renamed, or a part replaced."""
    root = [copy.deepcopy(value)]
    for _ in range(chance.randint(1, 2)):
        places = list(_places(root))
        parent, key = chance.choice(places)
        old, (other_parent, other_key) = parent[key], chance.choice(places)
        action = chance.choice(["drop", "rename", "odd", "text", "edit", "edit", "wrap", "graft"])
        if action == "drop" and parent is not root:
            del parent[key]
        elif action == "rename" and isinstance(parent, dict):
            parent[chance.choice([_odd_text(chance, tokens), other_key])] = parent.pop(key)
        elif action == "edit" and isinstance(old, str):
            parent[key] = mutate_text(old, chance, tokens)
        elif action == "text":
            parent[key] = _odd_text(chance, tokens)
        elif action == "wrap":
            parent[key] = chance.choice([[old], [old, copy.deepcopy(old)], {"a": old}])
        elif action == "graft":
            parent[key] = copy.deepcopy(other_parent[other_key])
        else:
            parent[key] = copy.deepcopy(chance.choice(ODD_VALUES))
    return root[0]


def mutate_yaml(text, chance, tokens=()):
    """YAML text that mostly still parses, so that the damage reaches the reader behind it."""
    if chance.random() < 0.2:
        return mutate_text(text, chance, tokens)
    value = mutate_value(yaml.load(text, yaml.CSafeLoader), chance, tokens)
    return yaml.dump(value, Dumper=yaml.CSafeDumper, sort_keys=False)


def mutate_json(text, chance, tokens=()):
    """As `mutate_yaml`, for JSON text."""
    if chance.random() < 0.2:
        return mutate_text(text, chance, tokens)
    return json.dumps(mutate_value(json.loads(text), chance, tokens))


def _odd_text(chance, tokens):
    return chance.choice(list(tokens) if tokens and chance.random() < 0.5 else ODD_TEXTS)


def _damaged(pieces, chance, odd):
    start = chance.randint(0, len(pieces))
    end = start + chance.choice([1, 1, 2, 5])
    before, chosen, after = pieces[:start], pieces[start:end], pieces[end:]
    gap = chance.randint(0, len(after))
    return chance.choice(
        [
            before,
            before + after,
            before + chosen * chance.choice([2, 3, 50]) + after,
            before + after[:gap] + chosen + after[gap:],
            [*before, odd, *after],
            [*before, odd, *chosen, *after],
        ]
    )


def _places(container):
    for key in container if isinstance(container, dict) else range(len(container)):
        yield container, key
        if isinstance(container[key], dict | list):
            yield from _places(container[key])


@contextmanager
def _cpu_limit(seconds):
    """CPU time is counted, so a busy machine does not look like a hang."""
    if not hasattr(signal, "SIGPROF"):  # Windows has no such timer
        yield
        return

    def stop(*_):
        raise Hang(f"no answer after {seconds} s of CPU time")

    previous = signal.signal(signal.SIGPROF, stop)
    signal.setitimer(signal.ITIMER_PROF, seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
        signal.signal(signal.SIGPROF, previous)
