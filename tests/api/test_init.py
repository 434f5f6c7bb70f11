"""The exports of `metaloom.api`."""

import subprocess
import sys

import metaloom.api as ml


def test_every_public_name_is_importable_and_in_all():
    public_names = [name for name in dir(ml) if not name.startswith("_")]
    assert [getattr(ml, name).__name__ for name in public_names] == ml.__all__


def test_api_call_installs_no_log_handler():
    code = (
        "import logging, metaloom.api as ml; ml.status('builtin');"
        "print(logging.getLogger('metaloom').handlers, logging.root.handlers)"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "[] []\n"
