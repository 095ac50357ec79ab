"""Outside formats to and from facts. No network."""
