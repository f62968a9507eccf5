"""Tables, figures and claims, and the report that gathers them."""

from kgalign.report.rendering import Section

__all__ = ["Section"]
