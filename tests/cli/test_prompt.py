"""How the labelling prompt interprets what the user types."""

import io

import pytest
from metaloom.cli.prompt import PromptCommand, _read_response


@pytest.mark.parametrize(
    ("classes", "typed_lines", "expected"),
    [
        (["crop", "weed"], "CROP", "crop"),
        (["crop", "weed"], "w", "weed"),
        (["crop", "weed"], "u", PromptCommand.UNDO),
        (["crop", "weed"], "", PromptCommand.QUIT),
        (["crop", "weed"], "=cr", "cr"),
        (["crop", "weed"], "tree\ny", "tree"),
        (["crop", "weed"], "tree\nn\nc", "crop"),
        (["crop", "shrub"], "s\nsh", "shrub"),
        (["crop", "skip"], "skip", "skip"),
        (["crop", "skip"], "/skip", PromptCommand.SKIP),
        (["10", "20"], "1\ny", "1"),
    ],
)
def test_read_response_returns_class_or_command(monkeypatch, classes, typed_lines, expected):
    monkeypatch.setattr("sys.stdin", io.StringIO(typed_lines))
    assert _read_response(classes) == expected
