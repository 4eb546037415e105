import pytest

from lineage import load_project, run

SHOP = {
    "people": """\
id,name,born,town
1,Ann,1950-01-02,Ely
1,Ann,1949-01-02,Ely
2,Bob,1960-05-05,
3,Cy,1970-07-07,Ayr
""",
    "orders": """\
id,person,amount,day,tags
10,1,5,2024-01-01,a;b
11,1,7,2024-01-02,b

12,2,7,2024-01-03,
13,9,1,2024-01-04,c
""",
}
TABLES = """
CREATE TABLE people (id int, name text, born date, town text);
CREATE TABLE orders (id int, person int, amount int, day date, tags text);
"""


@pytest.fixture
def shop(tmp_path, db):
    """A function that adds SQL to a small shop, runs it, and returns the project."""
    (tmp_path / "data").mkdir()
    for name, text in SHOP.items():
        (tmp_path / "data" / f"{name}.csv").write_text(text)

    def build(sql):
        (tmp_path / "model.sql").write_text(TABLES + sql)
        project = load_project(tmp_path / "model.sql")
        run(project, db)
        return project

    return build
