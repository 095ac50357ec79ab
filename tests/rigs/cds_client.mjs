// Medplum's CDS Hooks client does discovery, prefetch and one call. Reads the job from a line of
// input, and prints the request that it built and the reply.
import { once } from 'node:events';
import { createInterface } from 'node:readline';
import { buildCdsRequest, MedplumClient } from '@medplum/core';

const [line] = await once(createInterface({ input: process.stdin }), 'line');
const { fhirServer, cdsServicesUrl, serviceId, context, tokens, access } = JSON.parse(line);

// The client cannot sign, so it is lent a fetch that adds the JWT made for each URL.
function fetchWithToken(url, options) {
  const signature = url in tokens ? { Authorization: `Bearer ${tokens[url]}` } : {};
  return fetch(url, { ...options, headers: { ...options.headers, ...signature } });
}

// Every URL is given, since the defaults are those of Medplum's public server.
const client = new MedplumClient({
  baseUrl: new URL('/', fhirServer).href,
  fhirUrlPath: new URL(fhirServer).pathname,
  cdsServicesUrl,
  fetch: fetchWithToken,
});
const [resourceType, id] = context.userId.split('/');
const { services } = await client.getCdsServices();
const service = services.find((it) => it.id === serviceId);
const request = await buildCdsRequest(client, { resourceType, id }, service, context);
const reply = await client.callCdsService(serviceId, { ...request, ...access });
console.log(JSON.stringify({ request, reply }));
