"""What the integration tests train on, and how they compare the results."""

DAY_1, DAY_2 = "2026-01-01", "2026-01-02"
TRAINING = {"label": "churn", "classifier": "tan", "ignore": ["id"]}


def rows_of(scores):
    """Each row's identity and scores, in a fixed order. A row that is there twice shows twice."""
    rows = scores.select("id", "dt", "prediction", "probabilities", "model_version").collect()
    return sorted(
        (row.id, str(row.dt), row.prediction, round(row.probabilities["yes"], 12), row[-1])
        for row in rows
    )
