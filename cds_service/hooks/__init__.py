"""CDS Hooks 2.0: discovery, the three hooks, their cards and feedback."""
