"""One HTML page on a campaign: what matters, what is next, what is best, when to stop."""

from .page import write_report

__all__ = ["write_report"]
