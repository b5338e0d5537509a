"""Groups rows by which columns they have."""

import numpy as np


def by_pattern(observed: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """From (columns, rows): the distinct patterns, (patterns, columns), and each row's index."""
    packed = np.packbits(observed, axis=0).T
    words = np.zeros((len(packed), -(-packed.shape[1] // 8) * 8), np.uint8)
    words[:, : packed.shape[1]] = packed
    keys = words.view(np.uint64 if words.shape[1] == 8 else f"V{words.shape[1]}").ravel()
    _, first, pattern_of = np.unique(keys, return_index=True, return_inverse=True)
    return observed[:, first].T, pattern_of
