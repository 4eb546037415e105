import json
import os
import zlib

import pytest

from tests.runtime.warehouse import Warehouse


class Feed(Warehouse):
    """A warehouse with the commands that entities add."""

    def ok(self, *words):
        done = self.cli(*words, "-m", self.folder, "--db", self.db)
        assert done.exit_code == 0, done.stderr
        return done.stdout

    def refused(self, *words):
        done = self.cli(*words, "-m", self.folder, "--db", self.db)
        assert done.exit_code == 1, done.stdout
        return done.stderr

    def json(self, *words):
        return json.loads(self.ok(*words, "--format", "json"))


@pytest.fixture(params=[0, 1] if os.environ.get("LINEAGE_EVERY_ENGINE") else [0])
def feed(request, tmp_path, cli):
    """On one of the two engines, picked by the test's name. The property test compares them."""
    name = request.node.originalname + repr(request.node.callspec.params.get("line"))
    if (zlib.crc32(name.encode()) + request.param) % 2:
        return Feed(tmp_path, request.getfixturevalue("postgres"), cli)
    return Feed(tmp_path, str(tmp_path / "warehouse.duckdb"), cli)
