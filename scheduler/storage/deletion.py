"""Delete algorithms, datasets and outdated results. Indices are renumbered to stay contiguous."""

import json
import sqlite3
from collections.abc import Collection, Mapping

from .reader import CampaignReader
from .writer import CampaignWriter

_IS_LISTED = "IN (SELECT value FROM json_each(?))"


def measure_runs(
    reader: CampaignReader, algorithms: Collection[int], problems: Collection[int]
) -> tuple[int, float]:
    """Return the count and CPU seconds of the runs that are of `algorithms` or on `problems`."""
    totals: tuple[int, float] = reader._connection.execute(
        "SELECT count(*), total(cpu_seconds) FROM runs WHERE status != 'dropped' "
        f"AND (algorithm {_IS_LISTED} OR problem {_IS_LISTED})",
        [_to_json_list(algorithms), _to_json_list(problems)],
    ).fetchone()
    return totals


def delete_algorithms(writer: CampaignWriter, algorithms: Collection[int]) -> None:
    """Delete the results of `algorithms`. The caller then saves the reduced portfolio."""
    new_indices = _compact_indices(len(writer.settings.portfolio.algorithms), algorithms)
    for table in ("runs", "staged_predictions", "scores"):
        _renumber_rows(writer._connection, table, "algorithm", algorithms, new_indices)
    _delete_unused_failure_causes(writer._connection)


def delete_datasets(writer: CampaignWriter, dataset_ids: Collection[int]) -> dict[int, int]:
    """Delete datasets with their problems and results, and map the other problems to new ids."""
    connection, problems = writer._connection, writer.get_problems()
    deleted_problems = {problem.id for problem in problems if problem.dataset_id in dataset_ids}
    new_ids = _compact_indices(len(problems), deleted_problems)
    for table in ("runs", "staged_predictions", "scores", "choices", "descriptions"):
        _renumber_rows(connection, table, "problem", deleted_problems, new_ids)
    _renumber_rows(connection, "problems", "id", deleted_problems, new_ids)
    connection.execute(f"DELETE FROM datasets WHERE id {_IS_LISTED}", [_to_json_list(dataset_ids)])
    _delete_unused_failure_causes(connection)
    return new_ids


def delete_runs(
    writer: CampaignWriter, algorithms: Collection[int], problems: Collection[int]
) -> None:
    """Delete the runs of `algorithms` on `problems`, and reopen those labels.

    Each label keeps its old scores until it is complete again.
    """
    condition = f"WHERE algorithm {_IS_LISTED} AND problem {_IS_LISTED}"
    values = [_to_json_list(algorithms), _to_json_list(problems)]
    writer._connection.execute(f"DELETE FROM staged_predictions {condition}", values)
    deleted = writer._connection.execute(f"DELETE FROM runs {condition} RETURNING problem", values)
    writer.reopen_labels({problem for (problem,) in deleted})
    _delete_unused_failure_causes(writer._connection)


def delete_descriptions(writer: CampaignWriter, problems: Collection[int]) -> None:
    delete = f"DELETE FROM descriptions WHERE problem {_IS_LISTED}"
    writer._connection.execute(delete, [_to_json_list(problems)])


def _compact_indices(count: int, deleted: Collection[int]) -> dict[int, int]:
    remaining = (index for index in range(count) if index not in deleted)
    return {old_index: new_index for new_index, old_index in enumerate(remaining)}


def _renumber_rows(
    connection: sqlite3.Connection,
    table: str,
    column: str,
    deleted: Collection[int],
    new_values: Mapping[int, int],
) -> None:
    if not deleted:
        return
    connection.execute(f"DELETE FROM {table} WHERE {column} {_IS_LISTED}", [_to_json_list(deleted)])
    connection.create_function("renumber", 1, new_values.__getitem__)
    # Through negative values, so that no intermediate state violates a unique key.
    update = f"UPDATE {table} SET {column} = -1 - renumber({column}) WHERE {column} > ?"
    connection.execute(update, [min(deleted)])
    connection.execute(f"UPDATE {table} SET {column} = -1 - {column} WHERE {column} < 0")


def _delete_unused_failure_causes(connection: sqlite3.Connection) -> None:
    connection.execute(
        "DELETE FROM failure_causes WHERE id NOT IN "
        "(SELECT failure_cause FROM runs WHERE failure_cause IS NOT NULL)"
    )


def _to_json_list(values: Collection[int]) -> str:
    return json.dumps(list(values))
