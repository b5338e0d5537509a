"""File systems, the commit log, the committer and the model store."""
