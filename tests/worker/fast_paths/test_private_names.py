"""Private scikit-learn names are used in `worker/fast_paths/` only."""

import ast
import re
from functools import cache
from pathlib import Path

import pytest
import sklearn
from sklearn.utils import all_estimators

PROJECT_ROOT = Path(__file__).resolve().parents[3]
FAST_PATHS_DIRECTORY = PROJECT_ROOT / "worker" / "fast_paths"
PACKAGES = ("advisor", "api", "cli", "common", "reports", "scheduler", "worker")
ATTRIBUTE_FUNCTIONS = {"getattr", "hasattr", "setattr", "delattr"}
PRIVATE_DEFINITION = re.compile(r"^\s*(?:def |class |self\.)?(_[a-zA-Z]\w*)\s*[(:=]", re.MULTILINE)


# The first is in scikit-learn's API reference. The second has no getter, and a test of users'
# pipelines fails if it changes.
ALLOWED_NAMES = {"_safe_indexing", "_sklearn_output_config"}


def is_private(name):
    return name.startswith("_") and not name.endswith("__") and name not in ALLOWED_NAMES


@cache
def get_sklearn_private_names():
    """Return the private modules, functions, classes and attributes that scikit-learn defines."""
    names, sklearn_directory = set(), Path(sklearn.__file__).parent
    for path in sklearn_directory.rglob("*.py"):
        if {"tests", "externals"}.isdisjoint(path.relative_to(sklearn_directory).parts):
            names.update([path.stem, *PRIVATE_DEFINITION.findall(path.read_text("utf-8"))])
    return set(filter(is_private, names))


@cache
def get_estimator_private_members():
    """Return the private members of the estimator and base classes, by class name."""
    return {
        base.__name__: set(filter(is_private, dir(base)))
        for _, estimator_class in all_estimators()
        for base in estimator_class.__mro__
        if base.__module__.startswith("sklearn")
    }


def iter_defined_names(module):
    for node in ast.walk(module):
        match node:
            case ast.FunctionDef(name=name) | ast.ClassDef(name=name):
                yield name
            case ast.Name(id=name, ctx=ast.Store()) | ast.Attribute(attr=name, ctx=ast.Store()):
                yield name


def iter_private_uses(module, project_names):
    """Yield the private scikit-learn names that `module` imports, accesses or overrides.

    An attribute in `project_names` is taken to be the project's own, since types are unknown.
    """
    foreign_names = get_sklearn_private_names() - project_names
    for node in ast.walk(module):
        match node:
            case ast.Import(names=aliases) | ast.ImportFrom(names=aliases):
                for alias in aliases:
                    path = f"{getattr(node, 'module', '')}.{alias.name}".strip(".").split(".")
                    if path[0] == "sklearn":
                        yield from filter(is_private, path)
            case ast.Attribute(attr=name) if name in foreign_names:
                yield name
            case ast.Call(func=ast.Name(id=function), args=[_, ast.Constant(value=name), *_]):
                if function in ATTRIBUTE_FUNCTIONS and name in foreign_names:
                    yield name
            case ast.ClassDef(bases=bases):
                for base in bases:
                    base_name = ast.unparse(base).rpartition(".")[2]
                    inherited_names = get_estimator_private_members().get(base_name, set())
                    yield from inherited_names.intersection(iter_defined_names(node))


def test_source_outside_fast_paths_uses_no_private_sklearn_name():
    modules = {
        path.relative_to(PROJECT_ROOT).as_posix(): ast.parse(path.read_text("utf-8"))
        for package in PACKAGES
        for path in (PROJECT_ROOT / package).rglob("*.py")
        if not path.is_relative_to(FAST_PATHS_DIRECTORY)
    }
    assert "worker/plugins/validation.py" in modules
    project_names = {name for module in modules.values() for name in iter_defined_names(module)}
    violations = [
        f"{path}: {name}"
        for path, module in modules.items()
        for name in iter_private_uses(module, project_names)
    ]
    assert violations == []


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("from sklearn.tree import _classes as parts", "_classes"),
        ("from sklearn.tree._tree import Tree", "_tree"),
        ("import sklearn.utils._param_validation", "_param_validation"),
        ("lazy from sklearn.neural_network import _base", "_base"),
        ("sklearn.utils.multiclass._ovr_decision_function(x)", "_ovr_decision_function"),
        ("estimator._validate_params()", "_validate_params"),
        ("hasattr(estimator, '_parameter_constraints')", "_parameter_constraints"),
        ("class Model(MLPClassifier):\n def _fit_stochastic(self): ...", "_fit_stochastic"),
    ],
)
def test_scan_of_source_with_private_name_reports_it(source, expected):
    module = ast.parse(source)
    assert list(iter_private_uses(module, set(iter_defined_names(module)))) == [expected]
