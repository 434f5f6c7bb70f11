"""Metaloom from Python: `import metaloom.api as ml`. Every command has a function here."""

# Lazy, so that a function imports only the libraries that it uses.
lazy from ..advisor.classifier import MetaloomClassifier
lazy from ..advisor.recommendation.result import Recommendation
lazy from ..advisor.regressor import MetaloomRegressor
lazy from ..advisor.selection.comparison import MethodComparison
lazy from ..advisor.selection.ranking import Standings
lazy from ..advisor.selection.session import Session
lazy from ..advisor.training.summary import FitSummary
lazy from ..advisor.transformers import TableEncoder, TableSchema
lazy from ..advisor.tuned_classifier import TunedRuleClassifier
lazy from ..common.config.portfolio import Algorithm, Portfolio
lazy from ..common.data.inspection import Inspection
lazy from ..common.errors import DataWarning, InputError, MetaloomError
lazy from ..reports.cluster_status import ClusterStatus
lazy from ..reports.status import Status
lazy from ..scheduler.campaign.removal import Removal
lazy from ..scheduler.metadata.bootstrap import Estimate
lazy from ..scheduler.metadata.pool import Choice, Pool
lazy from ..scheduler.replay.summary import Replay
lazy from ..worker.evaluation.early_stopping import EarlyStopping
lazy from ..worker.evaluation.frames import FrameAdapter
lazy from ._cluster import drain, worker
lazy from ._collect import collect
lazy from ._control import pause, remove, resume, set_budget
lazy from ._data import inspect, load
lazy from ._demo import Demo, demo
lazy from ._ensembles import build_portfolio, score_ensemble
lazy from ._fit import fit
lazy from ._folds import load_folds
lazy from ._merge import merge
lazy from ._models import load_model, predict, save_model
lazy from ._monitor import cluster_status, monitor
lazy from ._predictions import load_predictions
lazy from ._problems import problem, problem_folds
lazy from ._recommend import recommend
lazy from ._replay import replay
lazy from ._rerun import Rerun, rerun
lazy from ._results import export, import_aslib, import_csv, report, status, table
lazy from ._select import select, simulate_select

__all__ = [
    "Algorithm",
    "Choice",
    "ClusterStatus",
    "DataWarning",
    "Demo",
    "EarlyStopping",
    "Estimate",
    "FitSummary",
    "FrameAdapter",
    "InputError",
    "Inspection",
    "MetaloomClassifier",
    "MetaloomError",
    "MetaloomRegressor",
    "MethodComparison",
    "Pool",
    "Portfolio",
    "Recommendation",
    "Removal",
    "Replay",
    "Rerun",
    "Session",
    "Standings",
    "Status",
    "TableEncoder",
    "TableSchema",
    "TunedRuleClassifier",
    "build_portfolio",
    "cluster_status",
    "collect",
    "demo",
    "drain",
    "export",
    "fit",
    "import_aslib",
    "import_csv",
    "inspect",
    "load",
    "load_folds",
    "load_model",
    "load_predictions",
    "merge",
    "monitor",
    "pause",
    "predict",
    "problem",
    "problem_folds",
    "recommend",
    "remove",
    "replay",
    "report",
    "rerun",
    "resume",
    "save_model",
    "score_ensemble",
    "select",
    "set_budget",
    "simulate_select",
    "status",
    "table",
    "worker",
]
