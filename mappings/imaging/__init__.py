"""Images to measurements. Needs the `imaging` extra."""
