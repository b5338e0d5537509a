"""From a path, a table or a DataFrame to the batches that tasks receive."""
