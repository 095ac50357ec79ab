"""Talking to a site's FHIR server."""
