"""FHIR R4 resources to facts, and assessments to FHIR R4 resources."""
