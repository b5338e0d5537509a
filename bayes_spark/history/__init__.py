"""Features from a key's earlier rows and from related tables, before any learner sees a row."""
