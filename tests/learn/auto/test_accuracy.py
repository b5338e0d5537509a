"""`auto` on a few real tables, so that no change costs 2% of its accuracy unnoticed."""

import pytest

from benchmarks import tables

#: Log loss as a ratio to tuned LightGBM's, as docs/accuracy.md has it.
RATIOS = {
    ("amazon_access", "holdout"): 0.917,
    ("taiwan_credit_default", "holdout"): 1.005,
    ("talkingdata_clicks", "holdout"): 0.956,
    ("shelter_outcomes", "holdout"): 1.002,
    ("it_incident_sla", "nightly"): 0.977,
}


@pytest.mark.parametrize(("name", "protocol"), RATIOS)
def test_log_loss_is_within_two_percent_of_the_published(shared, name, protocol):
    found = tables.ratio(shared / "tables", shared.parent / "bench" / "peers.py", name, protocol)
    assert found < 1.02 * RATIOS[name, protocol]
