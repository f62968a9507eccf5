"""Ctrl-C, or Jupyter's stop button, during training: the round in hand is finished and saved first."""

import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from kgalign.errors import Interrupted


@dataclass
class Interrupts:
    """Holds back the first interrupt while a training loop can save its state. A second one stops it at once."""

    can_save: bool = False
    """Whether a loop with a checkpoint has begun."""
    pending: bool = False
    """Whether the user has asked to stop."""

    @contextmanager
    def handled(self) -> Iterator[None]:
        """Take over interrupts for the block, unless the program has its own use for them."""
        in_main_thread = threading.current_thread() is threading.main_thread()
        if not (in_main_thread and signal.getsignal(signal.SIGINT) is signal.default_int_handler):
            yield
            return
        self.can_save = False
        signal.signal(signal.SIGINT, self._receive)
        try:
            yield
            self.stop_if_asked()
        finally:
            signal.signal(signal.SIGINT, signal.default_int_handler)
            self.pending = False

    def _receive(self, *signal_and_frame: object) -> None:
        if self.pending or not self.can_save:
            raise Interrupted
        self.pending = True
        print("\nStopping once this round is saved. Interrupt again to stop now.", file=sys.stderr, flush=True)

    def stop_if_asked(self) -> None:
        """Call this where all is saved."""
        if self.pending:
            raise Interrupted


INTERRUPTS = Interrupts()
"""The process has one handler of interrupts."""
