"""Network files: BIF, or TOML with a `[variables.NAME]` section for each variable."""

import gzip
import io
import re
import zlib
from pathlib import Path

from bayes_spark.decoding import decode_text
from bayes_spark.errors import BayesError
from bayes_spark.limits import MAX_NETWORK_BYTES
from bayes_spark.network.bif import parse_bif
from bayes_spark.network.variables import Variable, declare
from bayes_spark.options.toml import parse_toml


def read_variables(path: str | Path) -> tuple[Variable, ...]:
    """The variables in a local file. A TOML file may leave states and tables for training."""
    try:
        with Path(path).expanduser().open("rb") as file:
            content = file.read(MAX_NETWORK_BYTES + 1)
    except OSError as error:
        raise BayesError(
            f"Cannot read the network {path}: {error.strerror}. Give a .bif or .toml file."
        ) from None
    return parse_variables(content, str(path))


def parse_variables(content: bytes, source: str) -> tuple[Variable, ...]:
    """The variables in a file's content, which is TOML if `source` ends so, and otherwise BIF."""
    if content.startswith(b"\x1f\x8b"):
        content = _unzipped(content, source)
    if len(content) > MAX_NETWORK_BYTES:
        raise BayesError(
            f"{source} is larger than the limit for a network file, "
            f"{MAX_NETWORK_BYTES >> 20} MiB. Check that it is the right file."
        )
    text = decode_text(content)
    if re.match(r"\s*<(\?xml|!--|!DOCTYPE|BIF)", text, re.IGNORECASE):
        raise BayesError(
            f"{source} is XML, and neither XMLBIF nor any other XML format is read. "
            "Save it as plain BIF, as pyAgrum and pgmpy can."
        )
    parse = _parse_toml if source.lower().endswith((".toml", ".toml.gz")) else parse_bif
    return parse(text, source)


def _unzipped(content: bytes, source: str) -> bytes:
    """No more than shows that the file is over the limit."""
    try:
        with gzip.open(io.BytesIO(content)) as file:
            return file.read(MAX_NETWORK_BYTES + 1)
    except (OSError, EOFError, zlib.error) as error:
        raise BayesError(f"{source} is a damaged gzip file: {error}. Fetch it again.") from None


def _parse_toml(text: str, source: str) -> tuple[Variable, ...]:
    document = parse_toml(text, source)
    try:
        if unknown := sorted(document.keys() - {"variables"}):
            raise BayesError(f'Unknown key "{unknown[0]}". Write each as [variables.NAME].')
        return declare(document.get("variables", {}))
    except BayesError as error:
        raise BayesError(f"{source}: {error}") from None
