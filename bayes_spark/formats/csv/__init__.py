"""CSV files as people save them. It needs no Spark, so tasks and the driver both run it.

bytes -> text -> records -> profile -> schema     (first pass)
                        \\-> typed batches         (every later pass)
"""
