"""Payments whose label depends on each card's past, and their features by a plain loop."""

import math
from collections import Counter
from datetime import datetime, timedelta
from statistics import fmean, pstdev

import numpy as np
import pyarrow as pa
import pytest

from bayes_spark.features.values import text
from bayes_spark.history.statistics import OTHER

START = datetime(2026, 1, 1)


def payments(rows=400, days=20, cards=12, seed=0):
    """In order of time, with ties and nulls. A third of them are card c0's."""
    random = np.random.default_rng(seed)
    hours = np.sort(random.integers(0, days * 24, rows))
    card = random.integers(1, cards, rows) * (random.random(rows) > 1 / 3)
    amount = np.round(random.lognormal(card % 4, 0.5), 2)
    recent = [
        ((card == c) & (hours < h) & (hours >= h - 24)).sum()
        for c, h in zip(card, hours, strict=True)
    ]
    is_odd = (amount > 2 * np.exp(card % 4)) | ((np.array(recent) >= 2) & (card > 0))
    times = [START + timedelta(hours=int(hour)) for hour in hours]
    return pa.table(
        {
            "id": np.arange(rows),
            "card": pa.array([f"c{c}" for c in card], mask=random.random(rows) < 0.03),
            "at": times,
            "dt": [time.date() for time in times],
            "amount": pa.array(amount, mask=random.random(rows) < 0.1),
            "channel": random.choice(["web", "shop", "phone"], rows),
            "fraud": random.random(rows) < np.where(is_odd, 0.8, 0.05),
        }
    )


def by_loop(recipe, rows, source):
    """Each derived column of `rows`, where `source` is the table that every link reads."""
    found, earlier = {}, source.to_pylist()
    for link in recipe.links:
        for row in rows.to_pylist():
            key = row[link.key.name]
            same = [other for other in earlier if other[link.on] == key]
            aged = [((row["at"] - other["at"]).total_seconds() - link.lag, other) for other in same]
            for derived in link.derived:
                seen = [(age, other) for age, other in aged if 0 < age <= derived.window]
                value = None if key is None else _statistic(derived, row, seen)
                found.setdefault(derived.name, []).append(value)
    return found


def _statistic(derived, row, seen):
    statistic, age = derived.statistic, min((age for age, _ in seen), default=None)
    if statistic in ("count", "since"):
        return len(seen) if statistic == "count" else age and age / derived.scale
    seen = [other for own, other in seen if own == age or statistic not in ("latest", "state")]
    values = [other[derived.column] for other in seen if other[derived.column] is not None]
    if statistic == "total":
        return sum(values)
    if not values:
        return None
    if statistic == "share":
        return values.count(derived.values[0]) / len(values)
    if statistic == "state":
        counts = Counter(value if value in derived.values else OTHER for value in values)
        return text(max([*derived.values, OTHER], key=counts.__getitem__))
    if statistic in ("mean", "latest"):
        return fmean(values)
    if (own := row[derived.column]) is None:
        return None
    own, values = math.log(own), list(map(math.log, values))
    if statistic == "against":
        return math.exp(own - fmean(values))
    return (own - fmean(values)) / pstdev(values) if pstdev(values) > 1e-6 else None


def assert_as_loop(recipe, derived, source):
    for name, expected in by_loop(recipe, derived, source).items():
        near = [
            pytest.approx(e, rel=1e-4, abs=1e-6) if isinstance(e, float) else e for e in expected
        ]
        assert derived[name].to_pylist() == near, name
