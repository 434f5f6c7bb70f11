"""The candidate algorithms, as JSON-serializable data. The field names are stored JSON keys."""

import itertools
import os
import tomllib
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
from msgspec import UNSET, Meta, Struct, UnsetType
from msgspec.structs import replace

from ..errors import InputError
from .estimator_spec import iter_import_paths, to_spec
from .search_space import iter_samples
from .settings import Task

TIE_OUTCOME = "tie"
MAX_ALGORITHMS = 1000
BUILTIN_PORTFOLIOS = {
    path.stem: path for path in sorted(Path(__file__).with_name("portfolios").glob("*.toml"))
}

Preprocessing = Literal["standard", "minmax", "none"]


class Algorithm(Struct, frozen=True, forbid_unknown_fields=True):
    """A scikit-learn-compatible estimator, described by its import path and parameters.

    Use `Algorithm.of` to create one from an estimator object. An estimator whose `random_state`
    is None receives the campaign's seed.

    Parameters
    ----------
    estimator : str
        The import path of the estimator's class, such as "sklearn.svm.SVC".
    parameters : dict, optional
        The constructor arguments. A nested estimator is written as
        `{"estimator": path, "parameters": {...}}`, and a function as `{"function": path}`.
    preprocessing : {"standard", "minmax", "none"}, default "standard"
        The estimator's input. "standard" is an array with the numeric columns imputed and
        standardized, and the nominal columns one-hot encoded. "minmax" is the same with the
        numeric columns scaled to [0, 1]. "none" is a DataFrame of numeric and categorical
        columns, with missing values.
    grid : dict of str to list, optional
        Candidate values by parameter name. When the portfolio is loaded, each combination becomes
        a separate algorithm, with a name such as "svm[C=10]".
    requires : list of str, optional
        Tags, such as "gpu". On a cluster, only workers with all of them run the algorithm.
    space : dict, optional
        A range by parameter name: a SciPy distribution, a list of choices, or a mapping such as
        `{"log_uniform": [0.1, 100]}` (also "uniform", "integer", "log_integer" and "choice").
    samples : int, optional
        The number of distinct configurations to draw from `space`, with names such as "svm[#1]".
        Raising it keeps the earlier ones.
    seed : int, optional
        The seed of the draws; 0 by default.
    family : str, optional
        The model family. By default it is the entry's name.

    Examples
    --------
    >>> Algorithm("sklearn.svm.SVC", {"kernel": "linear"}, grid={"C": [1, 10]}).estimator
    'sklearn.svm.SVC'
    """

    estimator: str
    parameters: dict[str, Any] = {}
    preprocessing: Preprocessing = "standard"
    grid: dict[str, Annotated[list[Any], Meta(min_length=1)]] = {}
    requires: list[str] | UnsetType = UNSET  # unset, so that JSON omits it
    space: dict[str, Any] | UnsetType = UNSET
    samples: Annotated[int, Meta(ge=1)] | UnsetType = UNSET
    seed: int | UnsetType = UNSET
    family: str | UnsetType = UNSET

    @classmethod
    def of(
        cls, estimator: object, preprocessing: Preprocessing | None = None, **fields: Any
    ) -> Algorithm:
        """Create an algorithm from an estimator object.

        Parameters
        ----------
        estimator : object
            A scikit-learn-compatible estimator or pipeline. Only its parameters are used.
        preprocessing : {"standard", "minmax", "none"}, optional
            The estimator's input. The default is "none" if `estimator` contains a
            `ColumnTransformer`, which selects columns from a DataFrame, and "standard" otherwise.
        **fields
            Other parameters of `Algorithm`, such as `space` and `samples`.

        Returns
        -------
        Algorithm
            The estimator's import path and non-default parameters.

        Raises
        ------
        InputError
            If `estimator` is not an estimator instance, or contains an object that a worker
            cannot import or rebuild, such as a lambda or a class defined in a notebook.
        """
        spec = to_spec(estimator)
        if not isinstance(spec, dict) or "estimator" not in spec:
            raise InputError(f"expected an estimator; got {estimator!r}")
        if not preprocessing:
            selects_columns = "sklearn.compose.ColumnTransformer" in iter_import_paths(spec)
            preprocessing = "none" if selects_columns else "standard"
        return cls(spec["estimator"], spec["parameters"], preprocessing, **fields)

    @property
    def spec(self) -> dict[str, Any]:
        """The estimator as a JSON value, with the keys "estimator" and "parameters"."""
        return {"estimator": self.estimator, "parameters": self.parameters}


class Portfolio(Struct, frozen=True, forbid_unknown_fields=True):
    """The candidate algorithms of a campaign, and the rule for comparing them.

    Parameters
    ----------
    algorithms : dict of str to Algorithm
        The algorithms by name: at least one, and at most 1,000 after expanding grids and
        search spaces.
    metric : str, optional
        The metric that ranks the algorithms, unless the campaign sets another: a built-in name or
        a function's import path. The default is "balanced_accuracy", or "r2" in regression.
    tie_margin : float, optional
        A problem whose two best scores differ by at most this value has the outcome "tie". It
        must be in [0, 1). By default there are no ties, and the first best algorithm wins.
    name : str, default "custom"
        The name shown in reports and messages.
    task : {"classification", "regression"}, optional
        The task that the algorithms solve. By default it is inferred from the estimators.

    Examples
    --------
    >>> Portfolio({"svm": Algorithm("sklearn.svm.SVC")}, tie_margin=0.005).outcomes
    ['svm', 'tie']
    """

    algorithms: Annotated[dict[str, Algorithm], Meta(min_length=1)]
    metric: str | None = None
    tie_margin: Annotated[float, Meta(ge=0, lt=1)] | None = None
    name: str = "custom"
    task: Task | None = None

    @property
    def outcomes(self) -> list[str]:
        """The possible winners of a problem: the algorithm names, then "tie" if it can occur."""
        return [*self.algorithms, *([] if self.tie_margin is None else [TIE_OUTCOME])]

    @property
    def families(self) -> dict[str, str]:
        """Each algorithm's model family, by name."""
        return {
            name: algorithm.family or get_entry_name(name)
            for name, algorithm in self.algorithms.items()
        }


PortfolioSource = str | os.PathLike[str] | Portfolio | Mapping[str, object] | Sequence[object]


def get_entry_name(algorithm_name: str) -> str:
    """Return the name of the portfolio entry that an algorithm was expanded from."""
    return algorithm_name.partition("[")[0] or algorithm_name


def load_portfolio(source: PortfolioSource) -> Portfolio:
    """Return the portfolio that `source` describes, with its grids and spaces expanded.

    `source` is the name of a built-in portfolio, the path of a TOML file, a `Portfolio`, or a
    mapping or sequence of estimators or `Algorithm` objects. Raise `InputError` if it cannot be
    read, is invalid, or has more than `MAX_ALGORITHMS` algorithms.
    """
    source_name = "portfolio"
    try:
        if isinstance(source, str | os.PathLike):
            path = BUILTIN_PORTFOLIOS.get(str(source), Path(source))
            source_name = str(path)
            fields = _read_portfolio_file(path)
        elif isinstance(source, Portfolio):
            fields = msgspec.structs.asdict(source)
            fields["algorithms"] = _to_algorithm_specs(source.algorithms)
        else:
            fields = {"algorithms": _to_algorithm_specs(source)}
        portfolio = msgspec.convert(fields, Portfolio)
        algorithms: dict[str, Algorithm] = {}
        for name, algorithm in itertools.islice(_expand_entries(portfolio), MAX_ALGORITHMS + 1):
            if algorithms.setdefault(name, algorithm) != algorithm:
                raise ValueError(f"two different algorithms have the name {name!r}")
        if len(algorithms) > MAX_ALGORITHMS:
            raise ValueError(
                f"more than {MAX_ALGORITHMS:,} algorithms after expanding grids, which is the limit"
            )
    except (OSError, TypeError, ValueError, msgspec.ValidationError) as error:
        raise InputError(f"{source_name}: {error}") from None
    return replace(portfolio, algorithms=algorithms)


def _read_portfolio_file(path: Path) -> dict[str, Any]:
    if not path.is_file():
        raise ValueError(
            f"no such file, and not a built-in portfolio ({', '.join(BUILTIN_PORTFOLIOS)})"
        )
    fields = {"name": path.stem} | to_spec(tomllib.loads(path.read_text("utf-8-sig")))
    if "include" not in fields:
        return dict(fields)
    if (name := str(fields.pop("include"))) not in BUILTIN_PORTFOLIOS:
        raise ValueError(f"include must be one of {', '.join(BUILTIN_PORTFOLIOS)}; got {name!r}")
    included = _read_portfolio_file(BUILTIN_PORTFOLIOS[name])
    algorithms = included["algorithms"] | fields.get("algorithms", {})
    return {**included, **fields, "algorithms": algorithms}


def _to_algorithm_specs(estimators: Mapping[str, object] | Sequence[object]) -> dict[str, object]:
    if not isinstance(estimators, Mapping):
        estimators = _name_estimators(estimators)
    specs: dict[str, object] = {}
    for name, estimator in estimators.items():
        try:
            algorithm = estimator if isinstance(estimator, Algorithm) else Algorithm.of(estimator)
            specs[str(name)] = {
                key: value if key == "space" else to_spec(value)  # distributions stay objects
                for key, value in msgspec.structs.asdict(algorithm).items()
                if value is not UNSET
            }
        except InputError as error:
            raise InputError(f"algorithm {name!r}: {error}") from None
    return specs


def _name_estimators(estimators: Sequence[object]) -> dict[str, object]:
    """Name each estimator after its class, and append its 1-based index if the class repeats."""
    names = [type(estimator).__name__ for estimator in estimators]
    return {
        f"{name}-{i + 1}" if names.count(name) > 1 else name: estimator
        for i, (name, estimator) in enumerate(zip(names, estimators, strict=True))
    }


def _expand_entries(portfolio: Portfolio) -> Iterator[tuple[str, Algorithm]]:
    """Yield a named algorithm for each sample of an entry and each combination of its grid."""
    for name, entry in portfolio.algorithms.items():
        try:
            for sample_labels, sample in _sample_entry(name, entry):
                for values in itertools.product(*entry.grid.values()):
                    combination = dict(zip(entry.grid, values, strict=True))
                    labels = sample_labels + [
                        f"{key}={value}" for key, value in combination.items()
                    ]
                    parameters = _set_parameters(entry.parameters, sample | combination)
                    algorithm = replace(
                        entry,
                        parameters=parameters,
                        grid={},
                        space=UNSET,
                        samples=UNSET,
                        seed=UNSET,
                    )
                    yield f"{name}[{','.join(labels)}]" if labels else name, algorithm
        except ValueError as error:
            raise ValueError(f"algorithm {name!r}: {error}") from None


def _sample_entry(name: str, entry: Algorithm) -> Iterator[tuple[list[str], dict[str, Any]]]:
    """Yield the labels and parameters of each sample, or one empty sample if there is no space."""
    if bool(entry.space) != bool(entry.samples):
        raise ValueError("space and samples must be given together")
    if not (entry.space and entry.samples):
        yield [], {}
        return
    if repeated_names := entry.space.keys() & entry.grid.keys():
        raise ValueError(f"{min(repeated_names)!r} is in both space and grid")
    samples = itertools.islice(
        iter_samples(entry.space, f"{entry.seed or 0}:{name}"), entry.samples
    )
    for number, sample in enumerate(samples, start=1):
        yield [f"#{number}"], sample


def _set_parameters(parameters: dict[str, Any], values: dict[str, Any]) -> dict[str, Any]:
    """Return `parameters` with `values` set. `a__b` is the parameter `b` of the estimator `a`."""
    parameters = dict(parameters)
    for name, value in values.items():
        outer_name, _, inner_name = name.partition("__")
        nested = parameters.get(outer_name)
        if inner_name and isinstance(nested, dict) and "estimator" in nested:
            inner = _set_parameters(nested.get("parameters", {}), {inner_name: value})
            parameters[outer_name] = nested | {"parameters": inner}
        else:
            parameters[name] = value
    return parameters
