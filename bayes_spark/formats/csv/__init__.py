"""CSV files as people save them.

    bytes -> text -> records -> cells -> survey -> schema     (first pass)
                                     \\-> typed batches        (every later pass)

Only `scan`, `reader` and `rejects` use Spark. The rest needs NumPy and pyarrow alone.
"""
