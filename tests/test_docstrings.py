"""The examples in docstrings run."""

import doctest
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

import pytest

import lineage
from tests.support import unavailable

ROOT = Path(lineage.__file__).parent
WITH_EXAMPLES = sorted(
    ".".join(path.relative_to(ROOT.parent).with_suffix("").parts).removesuffix(".__init__")
    for path in ROOT.rglob("*.py")
    if b">>> " in path.read_bytes()
)


@pytest.mark.parametrize("module", WITH_EXAMPLES)
def test_examples_give_what_they_show(module):
    if module.startswith("lineage.db.spark") and not find_spec("pyspark"):
        unavailable("pyspark is not installed; `make test-all` installs it")
    results = doctest.testmod(import_module(module))
    assert results.attempted
    assert not results.failed
