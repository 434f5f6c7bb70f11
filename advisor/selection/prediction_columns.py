"""Read the columns of a `--predictions` table: each model's classes, probabilities, or both."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from ...common.data.table import Column, sort_names
from ...common.errors import InputError
from ...common.types import FloatArray, IntArray
from .class_names import match_class_name
from .predictions import PoolPredictions

_KEYWORD = r"[_.: -]+(?:probability|proba?)"
_CLASS_PROBABILITY_PATTERNS = (
    re.compile(rf"(.+?){_KEYWORD}[_.: -]+(.+)", re.IGNORECASE),
    re.compile(rf"(.+?)(?:{_KEYWORD})? ?[\[(](.+)[\])]", re.IGNORECASE),
)
_POSITIVE_PROBABILITY_PATTERN = re.compile(rf"(.+){_KEYWORD}", re.IGNORECASE)
# The classes that a lone column of probabilities implies, unless the table shows both.
_BINARY_CLASS_PAIRS = (["0", "1"], ["no", "yes"], ["false", "true"], ["-1", "1"])
# Rounded probabilities may miss a sum of 1 by this much.
_SUM_TOLERANCE = 0.05

# By model and class name. The class is None for the positive class of two.
ProbabilityColumns = dict[str, dict[str | None, Column]]


class ModelPredictions(NamedTuple):
    """The predictions of the pretrained models on every row of a table."""

    model_names: list[str]
    classes: list[str]
    predictions: PoolPredictions
    notes: list[str]

    def encode_classes(self, column: Column) -> IntArray:
        """Return the class index of each row of `column`, which has no missing value."""
        return _encode_classes(column, self.classes)


def is_probability_column(column: Column) -> bool:
    """Return whether `column` has numbers from 0 to 1, with fractions or a name that says so."""
    if column.levels is not None or not column.is_present.any():
        return False
    values = column.values[column.is_present]
    if values.min() < -1e-6 or values.max() > 1 + 1e-6:
        return False
    return bool(np.any(values % 1) or re.search(f"(?i){_KEYWORD}(?![a-z])", column.name))


def read_predictions(
    class_columns: list[Column], probability_columns: list[Column], target: Column
) -> ModelPredictions:
    """Combine nominal `class_columns` and `probability_columns` into one prediction per model.

    A model without a column of classes predicts its most probable class. Raise `InputError` for a
    missing value, or for probabilities whose class is unknown.
    """
    for column in (*class_columns, *probability_columns):
        if not column.is_present.all():
            row_number = int(column.is_present.argmin()) + 1
            raise InputError(f"model {column.name!r} has no prediction in data row {row_number}")
    class_column_by_model = {column.name: column for column in class_columns}
    classes = _merge_spellings([column.levels or () for column in (*class_columns, target)])
    columns_by_model = _group_by_model(probability_columns, classes, class_column_by_model)
    for name in (name for columns in columns_by_model.values() for name in columns):
        if name is not None and match_class_name(name, classes, as_number=True) is None:
            classes = sort_names([*classes, name])
    if columns_by_model and len(classes) < 2:
        classes = _complete_binary_classes(classes, probability_columns[0])
    model_names = list(dict.fromkeys([*class_column_by_model, *columns_by_model]))
    votes = np.empty((len(target.values), len(model_names)), np.intp)
    for index, column in enumerate(class_columns):
        votes[:, index] = _encode_classes(column, classes)
    if not columns_by_model:
        return ModelPredictions(model_names, classes, PoolPredictions(votes, len(classes)), [])
    probabilities: np.ndarray = np.zeros((*votes.shape, len(classes)), np.float32)
    notes = [f"the probabilities of {len(columns_by_model)} of {len(model_names)} models are used"]
    for index, name in enumerate(model_names):
        has_classes = index < len(class_columns)
        if name not in columns_by_model:
            probabilities[np.arange(len(votes)), index, votes[:, index]] = 1
            continue
        columns = columns_by_model[name]
        if lone_column := columns.pop(None, None):
            references = [class_column_by_model[name]] if has_classes else [*class_columns, target]
            positive_class = _infer_positive_class(lone_column, references, classes)
            notes.append(f"{lone_column.name!r} is read as the probability of {positive_class!r}")
            columns[positive_class] = lone_column
        probabilities[:, index] = _stack_probabilities(name, columns, classes)
        if not has_classes:
            votes[:, index] = probabilities[:, index].argmax(axis=1)
    predictions = PoolPredictions(votes, len(classes), probabilities)
    return ModelPredictions(model_names, classes, predictions, notes)


def _merge_spellings(level_lists: list[tuple[str, ...]]) -> list[str]:
    """Return the classes. The last spelling wins, unless one column has both spellings."""
    distinct_keys = {
        key
        for levels in level_lists
        for key, count in Counter(map(str.casefold, levels)).items()
        if count > 1
    }
    spellings = {
        level if level.casefold() in distinct_keys else level.casefold(): level
        for levels in level_lists
        for level in levels
    }
    return sort_names(spellings.values())


def _find_class_index(name: str, classes: list[str]) -> int:
    return classes.index(match_class_name(name, classes, as_number=True) or name)


def _encode_classes(column: Column, classes: list[str]) -> IntArray:
    class_indices = [_find_class_index(level, classes) for level in column.levels or ()]
    return np.array(class_indices, np.intp)[column.codes]


def _group_by_model(
    columns: list[Column], classes: list[str], known_models: Iterable[str]
) -> ProbabilityColumns:
    """Split each column's name into a model and a class."""
    # Without a keyword, a name such as `model_1` is split only if the parts are evident.
    columns_by_prefix: ProbabilityColumns = defaultdict(dict)
    for column in columns:
        for separator in re.finditer(r"(?<=.)[_.: -]+(?=.)", column.name):
            prefix, suffix = column.name[: separator.start()], column.name[separator.end() :]
            columns_by_prefix[prefix][suffix] = column
    splits: dict[str, tuple[str, str | None]] = {}
    for prefix, group in sorted(columns_by_prefix.items(), key=lambda item: len(item[0])):
        is_complete = len(group) > 1 and _sum_to_one([column.values for column in group.values()])
        for name, column in group.items():
            is_class = match_class_name(str(name), classes, as_number=True) is not None
            if is_complete or (is_class and (prefix in known_models or ":" in column.name)):
                splits[column.name] = prefix.removesuffix("_p"), name
    columns_by_model: ProbabilityColumns = defaultdict(dict)
    for column in columns:
        model_name, class_name = splits.get(column.name, (column.name, None))
        matches = (pattern.fullmatch(column.name) for pattern in _CLASS_PROBABILITY_PATTERNS)
        if match := next(filter(None, matches), None):
            is_class = match_class_name(match[2], classes, as_number=True) is not None
            if is_class or "=" not in match[2]:  # `svm[C=10]` is the name of a model
                model_name, class_name = match[1], match[2]
        elif match := _POSITIVE_PROBABILITY_PATTERN.fullmatch(column.name):
            model_name, class_name = match[1], None
        columns_by_model[model_name][class_name] = column
    return dict(columns_by_model)


def _sum_to_one(values: list[FloatArray]) -> bool:
    return bool(np.all(abs(np.sum(values, axis=0) - 1) <= _SUM_TOLERANCE))


def _complete_binary_classes(classes: list[str], column: Column) -> list[str]:
    for pair in _BINARY_CLASS_PAIRS:
        if all(match_class_name(name, pair) for name in classes):
            return [match_class_name(name, classes) or name for name in pair]
    raise InputError(
        f"column {column.name!r} has probabilities, but the only known class is {classes[0]!r}; "
        "give each class a column named MODEL_probability_CLASS"
    )


def _infer_positive_class(column: Column, references: list[Column], classes: list[str]) -> str:
    """Return the second of two classes, unless `references` show that `column` is the first's."""
    if len(classes) != 2:
        raise InputError(
            f"column {column.name!r} has probabilities, but its name has none of the "
            f"{len(classes)} classes; name it MODEL_probability_CLASS, or pass --ignore"
        )
    if [name.casefold() for name in classes] in _BINARY_CLASS_PAIRS:
        return classes[1]
    covariance = 0.0
    for reference in references:
        if reference.is_present.any():
            indices = _encode_classes(reference.take(reference.is_present), classes)
            covariance += (indices - indices.mean()) @ column.values[reference.is_present]
    return classes[int(covariance >= 0)]


def _stack_probabilities(
    model_name: str, columns: dict[str | None, Column], classes: list[str]
) -> FloatArray:
    """Return a column per class. The classes that have none share the remaining probability."""
    indices = [_find_class_index(str(name), classes) for name in columns]
    values = np.column_stack([column.values for column in columns.values()]).clip(0, 1)
    totals = values.sum(axis=1, keepdims=True)
    remaining_count = len(classes) - len(set(indices))
    if not remaining_count and not totals.all():
        row_number = int(totals.argmin()) + 1
        raise InputError(
            f"the probabilities of model {model_name!r} are 0 in data row {row_number}"
        )
    probabilities = np.tile((1 - totals).clip(0) / max(remaining_count, 1), len(classes))
    probabilities[:, indices] = values
    return np.asarray(probabilities / probabilities.sum(axis=1, keepdims=True))
