"""Clinical knowledge as pure functions: no FHIR, network, disk or clock."""
