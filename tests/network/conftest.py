import pytest

from bayes_spark.network.network import Network


@pytest.fixture(scope="session")
def alarm(shared):
    return Network.read(shared / "networks" / "alarm.bif")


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
