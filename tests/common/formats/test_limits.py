"""Input size limits."""

import gzip
import resource
import subprocess

import metaloom.api as ml
import pytest

from processes import METALOOM
from table_files import CSV, PLANTS, replace_line, write_file


@pytest.mark.parametrize("footer", ["", "straddling objects are left out\n"])
def test_row_limit_long_row_is_read_and_oversized_row_raises(tmp_path, footer):
    def write_long_row(repeat_count):
        row = f"1,2,red,{'wet clay ' * repeat_count},crop"
        return write_file(tmp_path / "long-row.csv", replace_line(CSV, 21, row) + footer)

    assert ml.inspect(write_long_row(20_000)).rows == len(PLANTS)
    with pytest.raises(ml.InputError, match=r"limit of 16 MB; .*(1,2,red,wet|line 21)"):
        ml.inspect(write_long_row(4_000_000))


def test_collect_oversized_files_are_rejected_within_memory_limit(tmp_path):
    with (tmp_path / "huge.csv").open("wb") as file:
        file.truncate(3 * 10**9)
    (tmp_path / "bomb.csv.gz").write_bytes(gzip.compress(b"0,1\n" * 2**22) * 130)
    (tmp_path / "wide.csv").write_text(("1," * 60_000 + "1\n") * 3)
    header = "".join(f"@attribute a{i} real\n" for i in range(40_000))
    (tmp_path / "sparse.arff").write_text(header + "@data\n" + "{0 1}\n" * 20_000)
    (tmp_path / "classes.csv").write_text(
        "x,y\n" + "".join(f"{i / 7},c{i % 600}\n" for i in range(1200))
    )
    command = [METALOOM, "collect", tmp_path, "--campaign", tmp_path / "campaign"]
    process = subprocess.run(
        [*command, "--portfolio", "pruning"],
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (1500 * 2**20,) * 2),
    )
    assert (process.returncode, process.stderr.count(" the limit ")) == (2, 5), process.stderr
