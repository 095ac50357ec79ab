"""Questions put to the ledger, over FHIR or on the command line. Each is itself recorded."""
