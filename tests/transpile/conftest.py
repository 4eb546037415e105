import pytest

from tests.transpile.judge import Judge


@pytest.fixture(scope="package")
def judge(new_postgres):
    found = Judge(new_postgres())
    yield found
    found.postgres.close()
