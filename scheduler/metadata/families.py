"""Group related datasets into families, which evaluation never splits."""

from collections.abc import Collection, Mapping

from scipy.cluster.hierarchy import DisjointSet


def group_families(family_keys: Mapping[int, Collection[str]]) -> dict[int, int]:
    """Map each dataset id to the lowest dataset id of its family.

    Datasets that share a key in `family_keys`, directly or through others, are one family.
    """
    families = DisjointSet(family_keys)
    first_dataset_by_key: dict[str, int] = {}
    for dataset, keys in family_keys.items():
        for key in keys:
            families.merge(dataset, first_dataset_by_key.setdefault(key, dataset))
    lowest_ids: dict[int, int] = {}
    return {
        dataset: lowest_ids.setdefault(families[dataset], dataset)
        for dataset in sorted(family_keys)
    }
