// For each line of input, a FHIR resource, prints a JSON list of what two validators object to.
import { createInterface } from 'node:readline';
import { normalizeOperationOutcome, validateResource } from '@medplum/core';
import fhirJs from 'fhir';
import './definitions.mjs';

const fhir = new fhirJs.Fhir();

function medplumIssues(resource) {
  try {
    return validateResource(resource); // Warnings are returned, and errors thrown.
  } catch (error) {
    return normalizeOperationOutcome(error).issue;
  }
}

function problems(resource) {
  const { messages } = fhir.validate(resource, { errorOnUnexpected: true });
  return [
    ...medplumIssues(resource).map((it) => `Medplum: ${it.expression}: ${it.details?.text}`),
    ...messages
      .filter((it) => ['error', 'fatal'].includes(it.severity))
      .map((it) => `FHIR.js: ${it.location}: ${it.message}`),
  ];
}

for await (const line of createInterface({ input: process.stdin })) {
  console.log(JSON.stringify(problems(JSON.parse(line))));
}
