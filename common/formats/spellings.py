"""Decide which distinct texts are spellings of one value, and which are different values."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping

TRUE_WORDS = frozenset({"true", "t", "yes", "y"})
FALSE_WORDS = frozenset({"false", "f", "no", "n"})
# Up to this many distinct numbers are codes if two of them differ only in their zeros.
MAX_PLAIN_CODE_COUNT = 30
# A spelling is stray if it has at most this fraction of the rows of the main spelling.
_MAX_STRAY_WORD_FRACTION = 0.25
_MAX_STRAY_NUMBER_FRACTION = 0.1
_GENOTYPE = re.compile(r"(?:(.)\1\W?)+")
_CODE = re.compile(r"[0-9]+([.,][0-9]+|[eE][0-9]+)?")
_PADDED = re.compile(r"([0-9]+)[.,]0+")
_REGION_CODES = {"EMEA", "APAC", "LATAM"}


def find_spelling_variants(label_counts: Mapping[str, int]) -> dict[str, str]:
    """Map each label that is plainly a variant of another to the most frequent spelling.

    A variant differs in a final period, or in case. Case is ignored in booleans, in a rare stray
    spelling, and if several words vary in it. It is never ignored where it carries meaning: in
    genotypes (`AABB`), single letters and phonemes (`hId`).
    """
    is_boolean = {label.lower() for label in label_counts} <= TRUE_WORDS | FALSE_WORDS
    groups = defaultdict(list)
    for label in label_counts:
        groups[label.lower().removesuffix(".")].append(label)
    word_groups = [
        sorted(labels, key=lambda label: (label_counts[label], label))
        for key, labels in groups.items()
        if len(labels) > 1 and (is_boolean or _is_word(key, labels))
    ]
    varies_in_case = is_boolean or len(word_groups) > 1
    return {
        label: main_label
        for *labels, main_label in word_groups
        for label in labels
        if varies_in_case
        or label.removesuffix(".") == main_label.removesuffix(".")
        or _is_stray(label_counts[label], label_counts[main_label], _MAX_STRAY_WORD_FRACTION)
    }


def find_merged_codes(numbers: Mapping[str, float]) -> list[list[str]]:
    """Return the groups of labels that could be different codes, but are equal as `numbers`.

    Such are `1.1` and `1.10`, `1.0` and `1.00`, or `007` and `7`, but not `1` and `1.0`.
    """
    padded_integers = {match[1] for label in numbers if (match := _PADDED.fullmatch(label))}
    groups = defaultdict(list)
    for label, number in numbers.items():
        if _CODE.fullmatch(label) and label not in padded_integers:
            groups[number].append(label)
    return [labels for labels in groups.values() if len(labels) > 1]


def are_codes(label_counts: Counter[str], merged_groups: list[list[str]]) -> bool:
    """Return whether a column with `merged_groups` holds codes, not unevenly padded quantities."""
    frequent_groups = []
    for labels in merged_groups:
        *_, second_count, main_count = sorted(label_counts[label] for label in labels)
        if not _is_stray(second_count, main_count, _MAX_STRAY_NUMBER_FRACTION):
            frequent_groups.append(labels)
    if not frequent_groups or 2 * len(label_counts) > label_counts.total():
        return False
    if len(label_counts) <= MAX_PLAIN_CODE_COUNT or frequent_groups[0][0].isdecimal():
        return True
    # Section and version numbers go on from 1.9 to 1.10 and 1.11, and have no 1.05.
    fractions = {re.split("[.,]", label)[-1] for label in label_counts if not label.isdecimal()}
    return "11" in fractions and not any(re.match("0.", fraction) for fraction in fractions)


def is_na_a_code(other_labels: Collection[str]) -> bool:
    """Return whether `NA` is a value, such as North America or Namibia, among `other_labels`."""
    if not all(label.isalpha() and label.isupper() for label in other_labels):
        return False
    two_letter_count = sum(len(label) == 2 for label in other_labels)
    is_boolean = "NO" in other_labels and len(other_labels) <= 2
    has_regions = not _REGION_CODES.isdisjoint(other_labels)
    return has_regions or (2 * two_letter_count > len(other_labels) and not is_boolean)


def _is_word(key: str, labels: list[str]) -> bool:
    has_regular_case = all(
        label in (label.lower(), label.upper(), label.capitalize(), label.title())
        for label in labels
    )
    return has_regular_case and (len(key) > 2 or key == "no") and not _GENOTYPE.fullmatch(key)


def _is_stray(row_count: int, main_row_count: int, max_fraction: float) -> bool:
    return row_count <= max_fraction * main_row_count or row_count == 1 < main_row_count
