"""One self-contained HTML page on a campaign: what it has found, and whether to trust it."""

from .page import write_report

__all__ = ["write_report"]
