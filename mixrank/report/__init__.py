"""One self-contained HTML page about a result, for a colleague at the bench."""

from mixrank.report.writing import write_report

__all__ = ["write_report"]
