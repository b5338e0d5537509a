"""One file for each classifier, and for each model of a text or sequence column."""
