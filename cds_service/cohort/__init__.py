"""Work on many patients at once: sweeps, validation, measuring and fitting."""
