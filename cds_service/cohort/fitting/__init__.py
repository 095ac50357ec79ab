"""Fits the imaging papers' models on a table, and writes their reports and model files."""
