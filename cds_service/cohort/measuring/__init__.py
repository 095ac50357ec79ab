"""Measuring many scans from a manifest, and a study from the site's archive."""
