import pytest

from tests.runtime.warehouse import CUSTOMERS, ORDERS, SHOP, Warehouse


@pytest.fixture
def house(tmp_path, db, cli):
    """An empty model folder and an empty database, once for each engine."""
    return Warehouse(tmp_path, db, cli)


@pytest.fixture
def shop(house):
    """A small model with its data, not yet run."""
    house.model(SHOP)
    house.file("customers/b.csv", CUSTOMERS)
    house.file("orders/b.csv", ORDERS)
    return house
