"""Accepting and rejecting links with buttons, in a notebook."""

from html import escape
from typing import TYPE_CHECKING, Any

from kgalign.aligning.decisions import Decisions, Pair
from kgalign.errors import KgalignError

if TYPE_CHECKING:
    from kgalign.aligning.alignment import Alignment


class Review:
    """Shows one undecided pair at a time, the least certain first. Each decision is in the file at once."""

    def __init__(self, alignment: "Alignment", decisions: Decisions) -> None:
        try:
            import ipywidgets
        except ImportError:
            raise KgalignError("The review needs the extra: pip install 'kgalign[lab]'.") from None
        self.alignment = alignment
        self.decisions = decisions
        self.history: list[Pair] = []
        """The pairs that were decided or skipped here, for `undo`."""
        self._status = ipywidgets.HTML()
        self._view = ipywidgets.HTML()
        self.buttons = {}
        for action, style in ((self.accept, "success"), (self.reject, "danger"), (self.skip, ""), (self.undo, "")):
            self.buttons[action.__name__] = button = ipywidgets.Button(
                description=action.__name__.title(), button_style=style
            )
            button.on_click(lambda _, action=action: self._clicked(action))
        self._view.add_class("jp-RenderedHTMLCommon")  # JupyterLab's style for tables
        self.widget = ipywidgets.VBox([ipywidgets.HBox([*self.buttons.values(), self._status]), self._view])
        self._advance()

    def accept(self) -> None:
        """The pair in view is a match. It is a seed from the next run on."""
        self._decide(True)

    def reject(self) -> None:
        """The pair in view is no match. It is never offered or written again."""
        self._decide(False)

    def skip(self) -> None:
        """Leave the pair in view undecided."""
        self._decide(None)

    def undo(self) -> None:
        """Withdraw the last decision, and show its pair again."""
        if self.history:
            self.decisions.decide(self.history[-1], None)
            self._advance(self.history.pop())

    def _decide(self, verdict: bool | None) -> None:
        if self.pair is not None:
            if verdict is not None:
                self.decisions.decide(self.pair, verdict, self.alignment.options.many_to_one)
            self.history.append(self.pair)
            self._advance()

    def _clicked(self, action: Any) -> None:
        try:
            action()
        except (KgalignError, OSError) as error:  # JupyterLab would hide it in its log
            self._status.value = f"<b>Not saved:</b> {escape(str(error))}"

    def _advance(self, pair: Pair | None = None) -> None:
        doubtful = self.alignment.doubtful(0.05, 1 - 1e-12)
        ordered = doubtful.iloc[(doubtful["confidence"] - 0.5).abs().argsort(kind="stable")]
        waiting = [each for each in zip(ordered["source"], ordered["target"], strict=True) if each not in self.history]
        self.pair = pair or next(iter(waiting), None)
        """The pair in view."""
        verdicts = list(self.decisions.read().values())
        self._status.value = f"{sum(verdicts):,} accepted, {verdicts.count(False):,} rejected, {len(waiting):,} left"
        self._view.value = self._shown(self.pair) if self.pair else "Nothing is left to review."
        for name, button in self.buttons.items():
            button.disabled = not (self.history if name == "undo" else self.pair)

    def _shown(self, pair: Pair) -> str:
        return self.alignment.explain(*pair)._repr_html_() if self.alignment.solution else escape(" ↔ ".join(pair))

    def _repr_mimebundle_(self, **options: Any) -> dict[str, Any]:
        return self.widget._repr_mimebundle_(**options) | {
            "text/plain": "The review's buttons need a running notebook."
        }
