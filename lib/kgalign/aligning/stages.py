"""Telling the user how far `align` has come."""

from dataclasses import dataclass

from tqdm import tqdm

from kgalign.progress import show

STARTS = {
    "Reading": 0.0,
    "Finding candidates": 0.2,
    "Comparing": 0.4,
    "Following the edges": 0.5,
    "Measuring confidence": 0.85,
    "Done": 1.0,
}
"""About what share of the time has passed when each stage starts."""


@dataclass(frozen=True)
class Stages:
    """One bar for the whole of `align`, named after the stage that is running."""

    bar: tqdm

    def __call__(self, stage: str, done: float = 0) -> None:
        """Show that a share of this stage is `done`."""
        start = STARTS[stage]
        end = min(share for share in STARTS.values() if share > start)
        self.bar.set_description_str(stage, refresh=False)
        show(self.bar, start + done * (end - start), 1)
