"""The SMART on FHIR launch, and who is signed in."""
