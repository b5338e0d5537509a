"""Each column's role, profile, and bins or vocabulary."""
