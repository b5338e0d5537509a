"""The steps that classifiers share: counting pairs, spanning trees, tables and EM."""
