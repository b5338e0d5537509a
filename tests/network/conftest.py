from pathlib import Path

import pytest

from bayes_spark.network.network import Network


@pytest.fixture(scope="session")
def public_data():
    folder = Path(__file__).parents[3] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the public data in ../shared is absent")
    return folder


@pytest.fixture(scope="session")
def alarm(public_data):
    return Network.read(public_data / "networks" / "alarm.bif")


@pytest.fixture(scope="session")
def outage():
    """`down` is the OR of two faults; `season` is connected to nothing."""
    return Network(
        {
            "disk": {"states": ["true", "false"], "table": [0.1, 0.9]},
            "power": {"states": ["true", "false"], "table": [0.2, 0.8]},
            "down": {
                "states": ["true", "false"],
                "parents": ["disk", "power"],
                "table": [[1, 0], [1, 0], [1, 0], [0, 1]],
            },
            "tickets": {
                "states": ["none", "few", "many"],
                "parents": ["down"],
                "table": {"true": [0.1, 0.2, 0.7], "false": [0.6, 0.3, 0.1]},
            },
            "season": {"states": ["low", "high"], "table": [0.75, 0.25]},
        }
    )
