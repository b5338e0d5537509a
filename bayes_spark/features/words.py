"""Splits strings into words: runs of letters and digits in any script, without case."""

import unicodedata

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

#: ASCII in lower case with punctuation as spaces. The bytes of other characters stay.
_PLAIN_ASCII = bytes(
    byte if byte > 127 else ord(chr(byte).lower() if chr(byte).isalnum() else " ")
    for byte in range(256)
)
#: Chinese and Japanese have no spaces, so each character is a word. So is each emoji.
_STANDS_ALONE = r"([\p{Han}\p{Hiragana}\p{Katakana}\p{So}])"
_SEPARATOR = r"[^\p{L}\p{N}\p{M}\p{So}]+"
#: Soft hyphens, joiners and variation selectors change how a word looks, not what it is.
_INVISIBLE = r"[\x{ad}\x{200c}\x{200d}\x{fe00}-\x{fe0f}]"


def split_words(texts: pa.Array) -> tuple[pa.Array, np.ndarray, np.ndarray]:
    """Distinct words, and for each occurrence, in order, its index into them and its row.

    The Unicode rules cost far more than a split on ASCII, so they see each distinct piece once.
    """
    offsets, data = utf8(texts)
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(data.translate(_PLAIN_ASCII))]
    words, codes, rows = _split(pa.Array.from_buffers(pa.string(), len(texts), buffers))
    if data.isascii():
        return words, codes, rows
    words, parts, owners = _split(_plain_unicode(words))
    sizes = np.bincount(owners, minlength=codes.max(initial=0) + 1)
    starts, repeats = (np.cumsum(sizes) - sizes).take(codes), sizes.take(codes)
    places = np.repeat(starts - (np.cumsum(repeats) - repeats), repeats)
    return words, parts.take(places + np.arange(len(places))), np.repeat(rows, repeats)


def utf8(texts: pa.Array) -> tuple[np.ndarray, bytes]:
    """Offsets from 0, (rows + 1,), into the bytes of all the strings. Null is empty."""
    texts = texts.cast(pa.string()).fill_null("")
    _, offset_buffer, data = texts.buffers()
    offsets = np.frombuffer(offset_buffer, np.int32, len(texts) + 1, 4 * texts.offset)
    return offsets - offsets[0], bytes(memoryview(data or b"")[offsets[0] : offsets[-1]])


def _split(texts: pa.Array) -> tuple[pa.Array, np.ndarray, np.ndarray]:
    lists = pc.ascii_split_whitespace(texts)
    encoded = pc.dictionary_encode(lists.flatten())
    words, codes = encoded.dictionary, encoded.indices.to_numpy()
    rows = np.repeat(np.arange(len(texts)), pc.list_value_length(lists).to_numpy())
    # A space at either end of a text leaves an empty word.
    if (empty := pc.index(words, "").as_py()) >= 0:
        kept = codes != empty
        words = pa.concat_arrays([words[:empty], words[empty + 1 :]])
        codes, rows = codes[kept], rows[kept]
        codes -= codes > empty
    return words, codes, rows


def _plain_unicode(pieces: pa.Array) -> pa.Array:
    """Each piece in one Unicode form and case, with a space between its words."""
    foreign = pc.invert(pc.string_is_ascii(pieces))
    own = pieces.filter(foreign)
    # Arrow has no case folding, so Python does it, on all the pieces as one string.
    joined = pc.binary_join(pa.ListArray.from_arrays([0, len(own)], own), "\n")[0].as_py()
    folded = unicodedata.normalize("NFKC", unicodedata.normalize("NFKC", joined).casefold())
    own = pc.split_pattern(pa.array([folded], pa.string()), "\n").flatten()
    for pattern, replacement in ((_INVISIBLE, ""), (_SEPARATOR, " "), (_STANDS_ALONE, r" \1 ")):
        own = pc.replace_substring_regex(own, pattern, replacement)
    return pc.replace_with_mask(pieces, foreign, own)
