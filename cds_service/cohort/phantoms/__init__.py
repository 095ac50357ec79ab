"""Synthetic scans, with made-up outcomes, on which to try the imaging path."""
