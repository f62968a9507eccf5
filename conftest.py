import pytest


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    """Tests, and the examples in docstrings, write to `output/` as a user's calls do."""
    monkeypatch.chdir(tmp_path)


def pytest_collectstart(collector):
    """The first notebook after installing says on stderr that it compiles, which is no change of its results."""
    if hasattr(collector, "skip_compare"):
        collector.skip_compare += ("stderr",)
