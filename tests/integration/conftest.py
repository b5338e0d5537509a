"""Real components, each started once a run.

A Python process holds one JVM, and `lake` needs the connector jars from the JVM's start. So these
tests cannot share a run with those that use the plain `spark` fixture.
"""

from pathlib import Path

import pyspark
import pytest
from made_up import customers, write_lake
from pyspark.sql import SparkSession

import bayes_spark as bs
from tests.integration import servers
from tests.integration.cases import TRAINING

HAS_CONNECT_SERVER = not pyspark.__version__.startswith("3.")


@pytest.fixture(scope="session", autouse=True)
def environment():
    with pytest.MonkeyPatch.context() as patch:
        for name, value in servers.ENVIRONMENT.items():
            patch.setenv(name, value)
        yield


@pytest.fixture(scope="session")
def programs():
    """The folder that holds `airflow` and `moto_server`."""
    return Path(servers.script("environment", "services")) / "bin"


@pytest.fixture(scope="session")
def bundle(tmp_path_factory):
    path = tmp_path_factory.mktemp("bundle") / "bayes_spark.zip"
    servers.script("bundle", path)
    return path


@pytest.fixture(scope="session")
def bare(tmp_path_factory):
    """Environment variables of a machine that has what a cluster needs, and not this package.

    Only the driver has numba.
    """
    folder = tmp_path_factory.mktemp("bare")
    venv = servers.install(folder / "venv", "pyspark", "pandas", "pyarrow", "numpy", "scipy")
    driver = servers.install(folder / "driver", "numba")
    (shared,), (own,) = (root.glob("lib/*/site-packages") for root in (venv, driver))
    (own / "cluster.pth").write_text(str(shared))
    settings = servers.settings_of(venv, folder / "conf")
    return settings | {"PYSPARK_DRIVER_PYTHON": str(driver / "bin/python")}


@pytest.fixture(scope="session")
def s3_endpoint(programs, tmp_path_factory):
    with servers.s3_server(programs, tmp_path_factory.mktemp("s3")) as endpoint:
        yield endpoint


@pytest.fixture(scope="session")
def connectors(s3_endpoint, tmp_path_factory):
    """Spark settings for Delta Lake, Iceberg and the bucket s3a://lake."""
    warehouse = tmp_path_factory.mktemp("warehouse")
    return servers.connector_settings(warehouse) | servers.s3_settings(s3_endpoint)


@pytest.fixture(scope="session")
def lake(connectors):
    """Local Spark with the connectors. Its JVM also serves Spark Connect."""
    assert SparkSession.getActiveSession() is None, "Run the integration tests on their own."
    connect = {
        "spark.plugins": "org.apache.spark.sql.connect.SparkConnectPlugin",
        "spark.connect.grpc.binding.address": servers.HOST,
        "spark.connect.grpc.binding.port": str(servers.free_port()),
    }
    settings = connectors | (connect if HAS_CONNECT_SERVER else {})
    session = SparkSession.builder.master("local[2]").config(map=settings).getOrCreate()
    yield session
    session.stop()


@pytest.fixture(scope="session")
def connect_url(lake):
    if not HAS_CONNECT_SERVER:
        pytest.skip("pyspark 3.5 does not include the Connect server")
    return f"sc://{servers.HOST}:{lake.conf.get('spark.connect.grpc.binding.port')}"


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with servers.standalone_cluster(tmp_path_factory.mktemp("cluster")) as url:
        yield url


@pytest.fixture(scope="session")
def plain(tmp_path_factory):
    """Three days of customers in Parquet, partitioned by `dt`."""
    return write_lake(customers(600, days=3), tmp_path_factory.mktemp("plain") / "customers")


@pytest.fixture(scope="session")
def models():
    """Two models that score differently."""
    return [bs.train(customers(600, seed).drop(["dt"]), **TRAINING) for seed in (1, 2)]
