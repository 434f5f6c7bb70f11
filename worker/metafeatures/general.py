"""General meta-features: counts and proportions."""

from .sample import NO_ATTRIBUTES_REASON, MetaFeatureValues, ProblemSample


def compute_general_features(sample: ProblemSample) -> MetaFeatureValues:
    """Count the rows, attributes, classes and missing values.

    The row count and the class frequencies cover the whole problem, not only the sampled rows.
    """
    dataset_sample, attribute_indices = sample.dataset_sample, sample.attribute_indices
    row_count, attribute_count = len(sample.problem.y), len(attribute_indices)
    is_numeric = dataset_sample.is_numeric[attribute_indices]
    distinct_counts = dataset_sample.distinct_counts[attribute_indices]
    missing_count = dataset_sample.missing_counts[attribute_indices].sum()
    cell_count = len(dataset_sample.row_indices) * attribute_count
    class_frequencies = sample.problem_class_counts / row_count
    return {
        "nr_inst": row_count,
        "nr_attr": attribute_count,
        "nr_class": len(class_frequencies),
        "nr_num": int(is_numeric.sum()),
        "nr_cat": int((~is_numeric).sum()),
        "nr_bin": int((distinct_counts == 2).sum()),
        "nr_encoded_attr": int(dataset_sample.encoded_widths[attribute_indices].sum()),
        "attr_to_inst": attribute_count / row_count,
        "cat_ratio": (~is_numeric).mean() if attribute_count else NO_ATTRIBUTES_REASON,
        "missing_ratio": missing_count / cell_count if attribute_count else NO_ATTRIBUTES_REASON,
        "freq_class.min": class_frequencies.min(),
        "freq_class.max": class_frequencies.max(),
        "freq_class.sd": class_frequencies.std(ddof=1),
    }
