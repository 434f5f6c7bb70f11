"""Which runs share a job."""

import metaloom.api as ml
import pytest
from metaloom.common.config.portfolio import load_portfolio
from metaloom.common.config.settings import ResourceLimits
from metaloom.scheduler.campaign.settings import create_settings
from metaloom.scheduler.engine.job_builder import JobBuilder
from metaloom.scheduler.engine.planner import LabelRequest

PORTFOLIO = {
    "svm": ml.Algorithm("sklearn.svm.SVC", grid={"C": [1, 2, 3]}),
    "forest": ml.Algorithm(
        "sklearn.ensemble.RandomForestClassifier", grid={"n_estimators": [1, 9]}
    ),
}
FORESTS = ["forest[n_estimators=9]", "forest[n_estimators=1]"]


@pytest.mark.parametrize(
    ("run_seconds", "expected"),
    [
        (0.01, [["svm[C=1]", "svm[C=2]", "svm[C=3]"], FORESTS]),
        (0.2, [["svm[C=1]", "svm[C=2]"], ["svm[C=3]"], FORESTS]),
        (60, [["svm[C=1]"], ["svm[C=2]"], ["svm[C=3]"], FORESTS]),
    ],
)
def test_builder_batches_short_runs_of_one_entry_and_shared_fits(run_seconds, expected, writer):
    settings = create_settings(load_portfolio(PORTFOLIO), None, {})
    builder = JobBuilder(settings, writer.get_problems(), ResourceLimits())
    runs = {(algorithm, fold) for algorithm in range(5) for fold in range(2)}
    jobs = builder.build_evaluate_jobs(LabelRequest(0, 2, fold_seconds=[run_seconds] * 5), runs)
    assert [job.runs for job in jobs] == [
        [(name, fold) for fold in range(2) for name in names] for names in expected
    ]
