"""PostgreSQL, asked the SQL as it is written, judges what we write for Spark."""

import pytest

from tests.clusters import local_spark
from tests.transpile.batches import BatchJudge
from tests.transpile.documents import knowing_letters
from tests.transpile.inlined import QUERIES, SameAnswers, query_faults
from tests.transpile.judge import Judge

pytestmark = pytest.mark.heavy


@pytest.fixture(scope="module")
def spark(tmp_path_factory, new_postgres):
    db = local_spark(tmp_path_factory.mktemp("spark"))
    from lineage.db.spark.session import Cluster, parse_address

    session = Cluster(parse_address(db), None).session
    judge = Judge(knowing_letters(new_postgres()))
    for name in ("spark.sql.timestampType", "spark.sql.variable.substitute"):
        session.conf.unset(name)  # the SQL must not need our settings
    session.conf.set("spark.sql.session.timeZone", "America/New_York")
    session.conf.set("spark.sql.codegen.factoryMode", "NO_CODEGEN")
    samples = session.sql(BatchJudge(judge, "spark", None).sample_table())
    samples.localCheckpoint().createOrReplaceTempView("t")
    yield judge, "spark", lambda sql: session.sql(sql).collect()
    judge.postgres.close()


@pytest.fixture
def batches(spark):
    return BatchJudge(*spark)


class TestSpark(SameAnswers):
    @pytest.mark.opt_in
    def test_recursive_queries(self, batches):
        recursive = [query for query in QUERIES if query.startswith("WITH RECURSIVE")]
        assert len(recursive) > 1
        assert query_faults(batches, recursive) == []
        assert not batches.refused
