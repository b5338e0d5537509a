import pytest

from bayes_spark.decoding import decode_text


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "cp1252"])
def test_text_saved_on_windows_reads_as_it_was_typed(encoding):
    assert decode_text('label = "coût €"\r\n'.encode(encoding)) == 'label = "coût €"\n'
