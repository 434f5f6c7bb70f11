"""Prompt the user at the terminal for the class of one row at a time."""

from enum import Enum

import pandas as pd

from ..advisor.selection.class_names import match_class_name
from ..common.text import format_count
from ..reports.console.formatting import print_lines, print_table
from .views.select import format_standings_summary
lazy from ..api import Session

MAX_DISPLAYED_COLUMNS = 60


class PromptCommand(Enum):
    """What the user may type instead of a class, in full or as its first letter."""

    SKIP = "skip"
    UNDO = "undo"
    QUIT = "quit"


_COMMAND_NAMES = [command.value for command in PromptCommand]


def run_labeling_prompt(session: Session, max_labels: int | None) -> None:
    """Prompt until the user quits, the input or the pool ends, or `max_labels` is reached."""
    print_lines(f"Each answer is saved in {session.answers_db}; the same command resumes.")
    metric_note = None
    question = session.lease_row()
    while len(question) and (max_labels is None or len(session.labels) < max_labels):
        row_index = int(question.index[0])
        reopened_index = None
        _show_question(question)
        match _read_response(session.classes):
            case PromptCommand.QUIT:
                return
            case PromptCommand.UNDO:
                reopened_index = session.undo()
                if reopened_index is None:
                    print_lines("nothing to undo")
                else:
                    print_lines(f"row {reopened_index + 1} is unlabelled again")
            case PromptCommand.SKIP:
                if row_index not in session.labels:  # someone else may have answered it
                    session.skip(row_index)
            case label:
                if (other_label := session.labels.get(row_index, label)) != label:
                    print_lines(f"row {row_index + 1} was labelled {other_label}; yours counts")
                session.tell(row_index, label)
                print_lines(f"row {row_index + 1} is {label}")
        standings = session.standings(wait=False)
        if standings.metric_note and standings.metric_note != metric_note:
            print_lines(standings.metric_note)
        metric_note = standings.metric_note
        print_lines("", format_standings_summary(standings))
        question = session.lease_row() if reopened_index is None else session.show(reopened_index)


def _show_question(question: pd.DataFrame) -> None:
    """Print the single row of `question`, one column per line."""
    cells = [[name, "" if pd.isna(value) else value] for name, (value,) in question.items()]
    print_table([f"row {question.index[0] + 1}", ""], cells[:MAX_DISPLAYED_COLUMNS])
    if (hidden_count := len(cells) - MAX_DISPLAYED_COLUMNS) > 0:
        print_lines(f"and {format_count(hidden_count, 'more column')}; --next writes them all")


def _read_response(classes: list[str]) -> PromptCommand | str:
    """Prompt until the input is unambiguous, and return a command or a class name.

    The full name of a class always means that class; a command of the same name needs a slash.
    """
    while True:
        print_lines("", f"{' | '.join(classes)}    or a new class, skip, undo, quit".strip())
        try:
            response = input("> ").strip()
        except EOFError:
            return PromptCommand.QUIT
        if label := match_class_name(response, classes):
            return label
        if response.startswith("=") and len(response) > 1:
            return response[1:]
        prefix = response.casefold()
        matching_classes = [
            name for name in classes if prefix and name.casefold().startswith(prefix)
        ]
        matching_commands = [
            name for name in _COMMAND_NAMES if prefix.removeprefix("/") in (name, name[0])
        ]
        matches = matching_classes + matching_commands
        if prefix in ("help", "?"):
            print_lines(
                "Type a class or its first letters. =NAME adds a class; /skip is never a class."
            )
        elif len(matches) > 1 and prefix not in _COMMAND_NAMES:
            print_lines(f"that could be {' or '.join(matches)}")
        elif matching_commands:
            return PromptCommand(matching_commands[0])
        elif matching_classes and not prefix.isdecimal():
            return matching_classes[0]
        elif response and (len(classes) < 2 or _confirm_new_class(response)):
            return response


def _confirm_new_class(name: str) -> bool:
    try:
        return input(f"Is {name!r} a new class? [y/N] ").strip().casefold() in ("y", "yes")
    except EOFError:
        return False
