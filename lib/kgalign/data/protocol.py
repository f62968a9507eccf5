"""How a run on a benchmark is set up and scored."""

from typing import Literal

from pydantic import PositiveInt

from kgalign.settings import ProperShare, Settings, Share


class Protocol(Settings):
    """The choices of an experiment that are not the method's. The defaults are both papers' protocol."""

    fold: PositiveInt = 1
    """Which of the benchmark's splits to use."""
    pool: Literal["test", "all"] = "test"
    """The candidates: `test` is the entities of the test and validation links, and `all` is all but the seeds."""
    seed_ratio: ProperShare | None = None
    """The share of all links to use as seeds, in place of the published split."""
    wrong_seeds: Share = 0.0
    """The share of the seeds whose targets are exchanged among themselves."""
    scored_on: Literal["test", "validation"] = "test"
    """Which links are scored: `test`, or `validation` for tuning."""
