"""Statistics that add up, the requests for them, and the plans that make requests."""
