"""The held-out predictions that a retrained committee keeps for each labeled row."""

import numpy as np
from metaloom.advisor.selection.committees import RetrainedCommittee, TrainingResult


def make_result(predicted_classes):
    """Return the result of one algorithm that is certain of `predicted_classes`, each 0 or 1."""
    return TrainingResult(np.eye(2)[predicted_classes[:, None]], {})


def test_correctness_after_retraining_uses_prediction_from_before_the_label():
    committee, labels = RetrainedCommittee(np.arange(10)), {0: 0, 1: 1}
    for predicted_class in (0, 1):
        request = committee.create_training_request(labels)
        result = make_result(np.full(len(request.query_rows), predicted_class))
        committee.record_training(labels, request, result)
        labels[5] = 1
    assert committee.create_snapshot(labels).state.correctness.tolist() == [[0]]


def test_validation_with_stale_predictions_refreshes_only_the_posterior_input():
    committee, labels = RetrainedCommittee(np.arange(50)), {row: row % 2 for row in range(20)}

    def run_validation(predict):
        """Record `predict(rows)` for each requested fold, and return the number of rows."""
        requests = committee.create_validation_requests(labels)
        for request in requests:
            assert not set(request.train_rows) & set(request.query_rows)
            committee.record_validation(request, make_result(predict(request.query_rows)))
        return sum(len(request.query_rows) for request in requests)

    assert run_validation(lambda rows: 1 - rows % 2) == 20
    labels[20] = 0
    assert run_validation(lambda rows: 1 - rows % 2) == 1
    labels |= {row: row % 2 for row in range(21, 30)}
    assert run_validation(lambda rows: rows % 2) == 30
    request = committee.create_training_request(labels)
    committee.record_training(labels, request, TrainingResult(np.full((20, 1, 2), 0.5), {}))
    state = committee.create_snapshot(labels).state
    assert (
        state.correctness.sum(),
        (state.held_out.predictions.votes[:, 0] == state.held_out.y).sum(),
    ) == (9, 30)
