"""A small EHR of synthetic patients that calls the service as a real one would."""
