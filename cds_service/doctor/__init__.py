"""Checks a site against its servers, and prints what its analyst must enter."""
