import pytest
import yaml

from lineage import build_graph, load_project
from tests.support import shared


@pytest.fixture
def graph_of():
    """The graph of a model given as SQL, as the domain language's `tables`, or both."""

    def build(sql="", tables=None):
        texts = {"model.sql": sql} if sql else {}
        if tables:
            texts["model.yaml"] = yaml.safe_dump({"domain": {"tables": tables}}, sort_keys=False)
        return build_graph(load_project(texts))

    return build


@pytest.fixture(scope="session")
def medicare():
    names = ("medicare_cms.yaml", "medicare.yaml", "lookups.sql")
    return build_graph(load_project([shared(f"cases/medicare/{name}") for name in names]))
