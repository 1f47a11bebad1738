"""Results as files to share: one HTML page that opens offline, tables as CSV and LaTeX, figures as SVG, PNG and PDF."""

from ctxlab.lab.report.files import export, report, write

__all__ = ["export", "report", "write"]
