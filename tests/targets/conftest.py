import pytest

from tests.targets.tools import Stack


@pytest.fixture
def stack(request, tmp_path):
    """A function from a target and an engine to a Stack with two empty databases."""

    def make(target, engine="duckdb"):
        if engine == "duckdb":
            return Stack(target, tmp_path)
        new = request.getfixturevalue("new_postgres")
        return Stack(target, tmp_path, (new(), new()))

    return make
