import pytest


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    """Tests, and the examples in docstrings, write to `output/` as a user's calls do."""
    monkeypatch.chdir(tmp_path)
