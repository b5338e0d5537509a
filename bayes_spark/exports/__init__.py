"""A model in other forms: the HTML report, SQL and DOT."""
