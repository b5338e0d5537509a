import pyarrow as pa
import pytest
from pyspark.sql.types import ArrayType, NullType, StructField, StructType, YearMonthIntervalType

from bayes_spark.errors import BayesError
from bayes_spark.spark.types import arrow_schema, check_kept


def test_an_array_that_is_always_empty_does_not_stop_a_run():
    schema = StructType().add("tags", ArrayType(NullType(), False)).add("x", "double")
    assert arrow_schema(schema).field("x").type == pa.float64()


def test_a_column_that_cannot_be_kept_is_named():
    with pytest.raises(BayesError, match=r'"term" is interval.*--keep-columns'):
        check_kept([StructField("term", YearMonthIntervalType())])
