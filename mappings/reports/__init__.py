"""Radiology report text to facts. The stages are described in docs/reports.md."""
