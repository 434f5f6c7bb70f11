"""Split free text into words, and tell it from identifiers."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..types import IntArray

# A first and a last name identify a row. A phrase has more words.
MIN_MEAN_WORD_COUNT = 2.5
_SAMPLE_SIZE = 1000
# These scripts put no space between words, so each character counts as one.
_UNSPACED_CHARACTER = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]"


class WordIndex(NamedTuple):
    """The distinct words of each text.

    Those of text `i` are `word_indices[offsets[i] : offsets[i + 1]]`, which index `words`.
    """

    words: list[str]
    word_indices: IntArray
    offsets: IntArray


def index_words(texts: Sequence[str]) -> WordIndex:
    """Split `texts` into lowercase words, which are runs of letters and digits."""
    array = pc.utf8_lower(pa.array(texts, pa.large_string()))
    array = pc.replace_substring_regex(array, f"({_UNSPACED_CHARACTER})", r" \1 ")
    lists = pc.utf8_split_whitespace(pc.replace_substring_regex(array, r"[^\pL\pM\pN ]+", " "))
    words, text_indices = pc.list_flatten(lists), pc.list_parent_indices(lists)
    is_word = pc.not_equal(words, "")
    encoded = words.filter(is_word).dictionary_encode()
    word_count = max(len(encoded.dictionary), 1)
    pairs = np.asarray(text_indices.filter(is_word)) * word_count + np.asarray(encoded.indices)
    text_indices, word_indices = np.divmod(np.unique(pairs), word_count)
    offsets = np.searchsorted(text_indices, np.arange(len(texts) + 1))
    return WordIndex(encoded.dictionary.to_pylist(), word_indices, offsets)


def is_free_text(distinct_texts: Sequence[str], row_count: int) -> bool:
    """Return whether `distinct_texts`, from `row_count` rows, are phrases that share words.

    Long names of categories are not, as each has many rows. Nor are identifiers such as
    `order number 17`, whose words occur in one text or in all.
    """
    text_count = len(distinct_texts)
    has_few_repeats = text_count * (5 if text_count >= 20 else 1) >= row_count >= 5
    if not has_few_repeats and text_count <= _SAMPLE_SIZE:
        return False
    sample = distinct_texts[:: 1 + text_count // _SAMPLE_SIZE]
    spaced = pc.replace_substring_regex(pa.array(sample), f"({_UNSPACED_CHARACTER}{{2}})", r" \1 ")
    # Lists such as `a;b;c` have words too, but codes such as `AB12 CD34` have none.
    spaced = pc.replace_substring_regex(spaced, r"[,;|]|[^\s,;|]*\d[^\s,;|]*", " ")
    word_counts = pc.count_substring_regex(spaced, r"\S*\pL\S*")
    if pc.mean(word_counts).as_py() < MIN_MEAN_WORD_COUNT:
        return False
    index = index_words(sample)
    text_counts = np.bincount(index.word_indices).tolist()
    return any(
        1 < count < len(sample) and not word.isdigit()
        for word, count in zip(index.words, text_counts, strict=True)
    )
