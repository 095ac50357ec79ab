"""The pages that people see: the calculator, the patient's page and its prints."""
