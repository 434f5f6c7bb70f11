"""Generate the Python source code of a scikit-learn pipeline."""

import textwrap
from pathlib import Path
from typing import Any

from msgspec.structs import asdict
from sklearn.pipeline import make_pipeline

from ..common.config.estimator_spec import get_parameters, iter_import_paths, to_spec
from ..common.data.sources import Source
from .tuned_classifier import DEFAULT_FOLD_COUNT

MAX_LINE_LENGTH = 100
_INDENT = "    "
# The classes of these modules are public as attributes of `metaloom.api`.
_API_MODULE_PREFIXES = ("metaloom.advisor.", "metaloom.worker.evaluation.")


def format_pipeline(pipeline: Any) -> str:
    """Return code that defines `model` as `pipeline`, whose first step is a `TableSchema`.

    Column names appear only as literals, so a name cannot inject code.
    """
    schema, *other_steps = (step for _, step in pipeline.steps)
    import_paths = sorted(set(iter_import_paths(to_spec([make_pipeline, *other_steps]))))
    lines = ["import metaloom.api as ml"]
    lines += [
        "from {} import {}".format(*path.rsplit(".", 1))
        for path in import_paths
        if not path.startswith(_API_MODULE_PREFIXES)
    ]
    lines += ["", _format_dict_assignment("columns", schema.columns), "model = make_pipeline("]
    options = [
        f"{name}={value!r}"
        for name, value in schema.get_params().items()
        if value and name != "columns"
    ]
    steps = [
        f"ml.TableSchema({', '.join(['columns', *options])})",
        *map(_format_value, other_steps),
    ]
    return "\n".join([*lines, *(f"{_INDENT}{step}," for step in steps), ")\n"])


def format_training_script(source: Source, pipeline_code: str, *, pass_folds: bool) -> str:
    """Extend `pipeline_code` with statements that load `source` and fit `model`.

    With `pass_folds`, the model's decision rule is fitted on the folds of the dataset's own split.
    Return `pipeline_code` unchanged if `source` is not a file.
    """
    if not isinstance(source.origin, Path):
        return pipeline_code
    options = asdict(source.options)
    splitter = options.pop("splitter")  # an object, which has no source code
    keywords = [f"{name}={value!r}" for name, value in options.items() if value]
    arguments = ", ".join([repr(str(source.origin)), *keywords])
    lines = [pipeline_code, f"X, y = ml.load({arguments})"]
    if pass_folds and splitter is None:
        lines.append(f"folds = ml.load_folds({arguments}, folds={DEFAULT_FOLD_COUNT})")
        return "\n".join([*lines, "model.fit(X, y, tunedruleclassifier__folds=folds)"])
    return "\n".join([*lines, "model.fit(X, y)"])


def _format_value(value: Any) -> str:
    """Return an expression for `value`. Unlike an estimator's `repr`, it is never truncated."""
    if isinstance(value, list | tuple):
        items = ", ".join(map(_format_value, value))
        if isinstance(value, list):
            return f"[{items}]"
        return f"({items},)" if len(value) == 1 else f"({items})"
    if isinstance(value, dict):
        items = ", ".join(f"{key!r}: {_format_value(item)}" for key, item in value.items())
        return f"{{{items}}}"
    match to_spec(value):
        case {"estimator": import_path, "parameters": non_default_names, **other_keys}:
            parameters = get_parameters(value)
            arguments = ", ".join(
                f"{name}={_format_value(parameters[name])}" for name in non_default_names
            )
            prefix = "ml." if import_path.startswith(_API_MODULE_PREFIXES) else ""
            suffix = f".set_output(transform={other_keys['output']!r})" if other_keys else ""
            return f"{prefix}{import_path.rpartition('.')[2]}({arguments}){suffix}"
        case {"function": import_path}:
            return str(import_path.rpartition(".")[2])
        case {"float": text}:
            return f"float({text!r})"
    return repr(value)


def _format_dict_assignment(variable: str, items: dict[str, str]) -> str:
    """Return `variable = {...}`, wrapped between items if it exceeds `MAX_LINE_LENGTH`."""
    single_line = f"{variable} = {items!r}"
    if len(single_line) <= MAX_LINE_LENGTH:
        return single_line
    lines = [""]
    for literal in (f"{key!r}: {value!r}," for key, value in items.items()):
        if lines[-1] and len(f"{_INDENT}{lines[-1]} {literal}") > MAX_LINE_LENGTH:
            lines.append("")
        lines[-1] = f"{lines[-1]} {literal}".lstrip()
    return "\n".join([f"{variable} = {{", textwrap.indent("\n".join(lines), _INDENT), "}"])
