"""Free text as a few numbers, in which texts that share most of their words lie close."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

WIDTH = 12
_MOST_LETTERS = 1000


def is_free_text(levels: list[str]) -> bool:
    lengths = [len(text.split()) for text in levels[::10][:200]]
    return len(levels) > 50 and sum(lengths) >= 5 * len(lengths)


def word_vectors(texts: pd.Series) -> np.ndarray:
    """A random projection of each text's words, in which the rare ones count most."""
    from scipy.sparse import csr_array

    given = pa.array(texts.astype(object).fillna("").astype(str).tolist(), pa.string())
    words = pc.utf8_split_whitespace(
        pc.utf8_lower(pc.utf8_slice_codeunits(given, 0, _MOST_LETTERS))
    )
    codes = words.flatten().dictionary_encode().indices.to_numpy()
    counts = np.bincount(codes)
    # A word that occurs once joins no two texts.
    weights = np.log1p(len(texts) / counts) * (counts > 1)
    bags = csr_array((weights[codes], codes, words.offsets.to_numpy()), (len(texts), len(counts)))
    vectors = bags @ np.random.default_rng(0).normal(size=(len(counts), WIDTH))
    return vectors / (np.linalg.norm(vectors, axis=1, keepdims=True) + 1e-300)
