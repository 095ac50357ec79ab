"""The HTTP server, and the limits around every request."""
