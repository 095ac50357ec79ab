// Medplum's FHIR client pages through each search that it is sent, and reads its first match.
import { createInterface } from 'node:readline';
import { MedplumClient } from '@medplum/core';

for await (const line of createInterface({ input: process.stdin })) {
  const { baseUrl, accessToken, kind, query } = JSON.parse(line);
  // The URL is always given, since the default is that of Medplum's public server.
  const client = new MedplumClient({ baseUrl, fhirUrlPath: 'fhir/', accessToken });
  const pages = [];
  for await (const page of client.searchResourcePages(kind, query)) pages.push([...page]);
  console.log(JSON.stringify({ pages, read: await client.readResource(kind, pages[0][0].id) }));
}
