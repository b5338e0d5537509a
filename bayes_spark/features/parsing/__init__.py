"""Numbers, dates and missing values in text, as people write them."""
