"""The output of `metaloom inspect`."""

from ...common.text import format_count
from ...reports.console.formatting import print_lines, print_table
lazy from ...api import Inspection


def show_inspection(inspection: Inspection, path: str) -> None:
    """Print the target of the file at `path`, and the type and role of each column."""
    classes = ", ".join(f"{name} ({count:,})" for name, count in inspection.classes.items())
    print_lines(
        f"{path}: {format_count(inspection.rows, 'row')}, "
        f"{format_count(len(inspection.columns), 'column')}",
        f"target: {inspection.target} ({inspection.target_reason})",
        f"classes: {classes}" if classes else "task: regression (the target is numeric)",
        f"datasetoids: {len(inspection.datasetoids)}",
        *(f"note: {note}" for note in inspection.notes),
    )
    roles = {
        **dict.fromkeys(inspection.datasetoids, "datasetoid"),
        **{name: f"no datasetoid: {reason}" for name, reason in inspection.no_datasetoid.items()},
        inspection.target: "target",
    }
    print_table(
        ["column", "type", ">missing", ">distinct", "notes"],
        [
            [
                column.name,
                column.kind,
                column.missing,
                column.distinct,
                "; ".join(
                    filter(
                        None, [roles.get(column.name), column.reason, column.note, *column.warnings]
                    )
                ),
            ]
            for column in inspection.columns
        ],
    )
