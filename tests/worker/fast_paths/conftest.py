import pytest
from metaloom.worker.fast_paths import compatibility, mlp


@pytest.fixture(autouse=True)
def fresh_process_state(monkeypatch):
    """Reset what is done once per process: the warnings and the MLP's self-check."""
    monkeypatch.setattr(compatibility, "_reported_fast_paths", set())
    mlp._find_training_mismatch.cache_clear()
    yield
    mlp._find_training_mismatch.cache_clear()
