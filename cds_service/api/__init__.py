"""Routes that anyone may call, and that store nothing."""
