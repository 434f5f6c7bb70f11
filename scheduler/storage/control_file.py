"""The file through which other processes control the scheduler that holds a campaign's lock."""

from pathlib import Path

import msgspec
from msgspec import UNSET, Struct, UnsetType
from msgspec.structs import replace

from ...common.config.settings import Budget
from ...common.files import write_atomically
from .paths import CONTROL_NAME


class ControlState(Struct, frozen=True):
    """Overrides for one scheduler process. A limit of None is no limit; UNSET keeps its own."""

    is_paused: bool = False
    max_labels: int | UnsetType | None = UNSET
    cpu_seconds: float | UnsetType | None = UNSET

    def apply_to_budget(self, budget: Budget) -> Budget:
        limits = {"max_labels": self.max_labels, "cpu_seconds": self.cpu_seconds}
        return replace(budget, **{name: x for name, x in limits.items() if x is not UNSET})


def read_control_state(directory: Path) -> ControlState:
    try:
        return msgspec.json.decode((directory / CONTROL_NAME).read_bytes(), type=ControlState)
    except FileNotFoundError:
        return ControlState()


def write_control_state(directory: Path, state: ControlState) -> None:
    with write_atomically(directory / CONTROL_NAME) as temporary_path:
        temporary_path.write_bytes(msgspec.json.encode(state))
