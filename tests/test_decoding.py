import pytest

from bayes_spark.decoding import decode_text
from bayes_spark.errors import BayesError
from bayes_spark.formats.csv.text import text_blocks

WESTERN = [
    'label = "coût €"\n',
    "a,b\nMalmö,1\n",
    "n,p\n£5,€6\n",
    "a,b\n\u201cq\u201d,\u2013\n",
    "t\n25°C\n½\nµg/m³\n",
    "a,b\nÉté,ÀÉÎ\nþú,ðæ\n",
    "a|b\n<=5|{x}~\n>5|é^^\n",
    "a,b\n£bn,m³h\nForlì,Søren\nnº1,¿qué\n",
    "a\n1\n",
    "a\n£5\nplain\n",
    "a\n\u201cq\u201d\n",
    "The sales of every shop in every region for the whole of the year 2026\na,b\n1,é\n",
    "w;n\n" + "".join(f"é{n};{n},5\n" for n in range(500)),
    "x,y\n" + "1.5,abc\n" * 2000 + "2,café\n",
]
WIDE = ["utf-16", "utf-16-le", "utf-16-be", "utf-32"]


def as_table(data):
    return b"".join(text_blocks("1.csv", [data], None, set())).decode()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252", *WIDE])
@pytest.mark.parametrize("read", [decode_text, as_table])
def test_text_saved_on_windows_reads_as_it_was_typed(read, encoding):
    for text in WESTERN:
        assert read(text.replace("\n", "\r\n").encode(encoding)) == text


@pytest.mark.parametrize("encoding", ["utf-8", *WIDE])
@pytest.mark.parametrize("header", ["n,text", "nn,text"])
def test_other_scripts_are_read_in_any_form_of_unicode(encoding, header):
    for text in (f"{header}\n" + "1,上不\n" * 300, f"{header}\n1," + "😀" * 600 + "\n"):
        assert as_table(text.encode(encoding)) == text


@pytest.mark.parametrize(
    ("word", "encoding"),
    [
        *[(word, "cp1250") for word in ("Wrocław", "Łódź", "Jiří", "Prostějov", "Timişoara")],
        *[(word, "cp1254") for word in ("İzmir", "Eskişehir")],
    ],
)
def test_other_latin_alphabets_are_not_taken_for_western_text(word, encoding):
    data = f"n,name\n1,{word}\n".encode(encoding)
    with pytest.raises(BayesError, match="--encoding"):
        as_table(data)
    assert word in b"".join(text_blocks("1.csv", [data], encoding, set())).decode()
