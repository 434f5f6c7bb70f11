"""`metaloom select`: simulate labelling, or label through files or at the terminal."""

import sys
from collections.abc import Iterable
from pathlib import Path

from .. import api
from ..common.errors import InputError
from ..common.text import escape_control_characters, format_count
from ..common.validation import validate_minimum
from .arguments import Options
from .prompt import run_labeling_prompt
from .views.json_output import show_json
from .views.select import show_comparison, show_standings

DEFAULT_QUESTION_COUNT = 20
DEFAULT_PLOT_PATH = "simulation.html"

_SIMULATION_OPTIONS = ("pool_size", "batch", "repeats", "plot")
# The command handles these itself, and does not pass them to `api.select`.
_FILE_OPTIONS = ("next", "out", "answers", "new_class", "release", "export", "predict")


def run_select(options: Options) -> None:
    """Run the command in the mode that `options` selects."""
    as_json = options.pop("json", False)
    if options.pop("simulate", False):
        _reject_options(options, [*_FILE_OPTIONS, "answers_db"], "cannot be used with --simulate")
        _run_simulation(options, as_json)
    else:
        _reject_options(options, _SIMULATION_OPTIONS, "requires --simulate")
        _run_labeling(options, as_json)


def _reject_options(options: Options, invalid_names: Iterable[str], reason: str) -> None:
    for name in invalid_names:
        if name in options:
            raise InputError(f"--{name.replace('_', '-')} {reason}")


def _run_simulation(options: Options, as_json: bool) -> None:
    if as_json:
        show_json(api.simulate_select(**options))
    else:
        options.setdefault("plot", DEFAULT_PLOT_PATH)
        show_comparison(api.simulate_select(**options), options["plot"])


def _run_labeling(options: Options, as_json: bool) -> None:
    methods = options.pop("method", ["default"])
    if len(methods) > 1:
        raise InputError(
            f"labelling takes one --method; got {', '.join(methods)}; --simulate compares several"
        )
    file_options = {name: options.pop(name) for name in _FILE_OPTIONS if name in options}
    max_labels = options.pop("max_labels", None)
    with api.select(method=methods[0], **options) as session:
        for note in session.notes:
            _print_notice(note)
        if file_options.keys() - {"new_class"}:
            _exchange_files(session, file_options, max_labels)
        elif not as_json:
            run_labeling_prompt(session, max_labels)
        standings = session.standings()
        if standings.metric_note and as_json:
            _print_notice(standings.metric_note)
        if as_json:
            show_json(standings)
            return
        show_standings(standings)
        if standings.leader and not options.get("predictions"):
            print(
                "\n--predict FILE fits the best algorithm and the weighted ensemble, "
                "and predicts every row."
            )


def _exchange_files(session: api.Session, file_options: Options, max_labels: int | None) -> None:
    """Read the answer files first, so that the files written next reflect them."""
    answer_paths = file_options.get("answers", ())
    export_paths = {
        name: file_options[name] for name in ("export", "predict") if name in file_options
    }
    session.validate_output_paths(
        questions=file_options.get("out"), exports=export_paths.values(), answers=answer_paths
    )
    for path in answer_paths:
        _read_answers(session, path, tuple(file_options.get("new_class", ())))
    for path in file_options.get("release", ()):
        row_count = session.release_questions(None if path == "all" else path)
        _print_notice(f"{path}: {format_count(row_count, 'row')} released")
    if "next" in file_options or "out" in file_options:
        question_count = file_options.get("next", DEFAULT_QUESTION_COUNT)
        validate_minimum(1, next=question_count)
        _write_questions(session, file_options.get("out"), question_count, max_labels)
    for name, path in export_paths.items():
        session.export(path, predict=name == "predict")
        _print_notice(f"wrote {path}")


def _read_answers(session: api.Session, path: str, new_classes: tuple[str, ...]) -> None:
    known_classes = set(session.classes)
    answer_count = session.read_answers(path, new_classes)
    _print_notice(
        f"{path}: {format_count(answer_count, 'new answer')}, saved in {session.answers_db}"
    )
    for name in session.classes:
        if name not in known_classes:
            _print_notice(f"{path}: {name!r} is a new class")


def _write_questions(
    session: api.Session, output_path: str | None, question_count: int, max_labels: int | None
) -> None:
    label_count = len(session.labels)
    if max_labels is not None:
        reserved_count = sum(sheet.reserved_row_count for sheet in session.standings().sheets)
        question_count = min(question_count, max_labels - label_count - reserved_count)
        if question_count < 1:
            _print_notice(
                f"no questions written: --max-labels is {max_labels}, "
                f"and the table has {format_count(label_count, 'label')}"
                + (f" and {format_count(reserved_count, 'reserved row')}" if reserved_count else "")
            )
            return
    path = Path(output_path) if output_path else _create_questions_file(label_count)
    row_count = session.write_questions(path, question_count)
    _print_notice(
        f"{path}: {format_count(row_count, 'row')}; "
        f"fill in column {session.target!r}, then pass the file to --answers"
    )


def _create_questions_file(label_count: int) -> Path:
    """Create an empty file with the first free default name, so that no other process takes it."""
    path, number = Path(f"questions-{label_count}.csv"), 1
    while True:
        try:
            path.touch(exist_ok=False)
        except FileExistsError:
            number += 1
            path = Path(f"questions-{label_count}-{number}.csv")
        else:
            return path


def _print_notice(text: str) -> None:
    print(escape_control_characters(text), file=sys.stderr)
