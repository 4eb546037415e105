"""The architecture page names things that exist, and the code is laid out as it says."""

import re
from collections import Counter

import grimp
import networkx as nx
import pytest

from tests.support import ROOT

SOURCE = ROOT / "lineage"
PAGE = (ROOT / "site/architecture.md").read_text(encoding="utf-8")
PATHS = set(re.findall(r"`([a-z_1/]+(?:\.py|/))`", PAGE)) - {"lineage/", "templates/", "tests/"}
NAMES = re.findall(r"`(\w+)`\s+in\s+`([\w/]+\.py)`", PAGE)


@pytest.mark.parametrize("path", sorted(PATHS))
def test_a_named_path_exists(path):
    assert (SOURCE / path).exists()


@pytest.mark.parametrize(("name", "path"), NAMES)
def test_a_name_is_defined_where_the_page_says(name, path):
    assert re.search(rf"(?m)^(def |class )?{name}\b", (SOURCE / path).read_text(encoding="utf-8"))


def test_no_modules_import_each_other():
    modules = grimp.build_graph("lineage", cache_dir=None)
    imports = nx.DiGraph(
        (module, imported)
        for module in modules.modules
        for imported in modules.find_modules_directly_imported_by(module)
    )
    assert [group for group in nx.strongly_connected_components(imports) if len(group) > 1] == []


def test_files_have_names_of_their_own():
    """But for the commands, which are named as users type them."""
    files = (path for path in SOURCE.rglob("[!_]*.py") if path.parent.name != "commands")
    assert [name for name, count in Counter(path.name for path in files).items() if count > 1] == []
