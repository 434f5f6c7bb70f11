"""Atomic file writes."""

import pytest
from metaloom.common.files import write_atomically


def test_write_atomically_success_creates_file_at_exit(tmp_path):
    path = tmp_path / "new" / "result.txt"
    with write_atomically(path) as temporary_path:
        temporary_path.write_text("content")
        assert not path.exists()
    assert path.read_text() == "content"
    assert list(path.parent.iterdir()) == [path]


def test_write_atomically_exception_keeps_old_content(tmp_path):
    path = tmp_path / "result.txt"
    path.write_text("old")
    with pytest.raises(RuntimeError), write_atomically(path) as temporary_path:
        temporary_path.write_text("partial")
        raise RuntimeError
    assert path.read_text() == "old"
    assert list(tmp_path.iterdir()) == [path]
