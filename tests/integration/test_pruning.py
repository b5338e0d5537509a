import pytest
from made_up import customers

import bayes_spark as bs
from bayes_spark.storage.files import data_files
from bayes_spark.storage.prune import pruned
from bayes_spark.storage.store import Store
from tests.integration.test_s3 import both_clients

pytestmark = pytest.mark.integration


@pytest.mark.parametrize("client", [0, 1], ids=["hadoop", "connect"])
def test_old_versions_are_removed_from_a_bucket(lake, client):
    folder = both_clients(lake, f"s3a://lake/pruning-{client}")[client]
    store, options = Store(folder), {"label": "churn", "classifier": "naive", "update_by": "dt"}
    old, new = (bs.train(customers(200, seed, days=1), **options) for seed in (0, 1))
    for model in (old, new):
        store.save(model)
    assert pruned(store, keep=1, dry_run=False)["removed"] == [old.version]
    left = [*data_files(folder, "versions"), *data_files(folder, "statistics")]
    assert len(left) == 6 and not list(data_files(folder, "_pruning"))
    assert store.load().history[0].statistics()["profile"].rows == 200
