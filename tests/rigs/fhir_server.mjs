// Medplum's in-memory FHIR R4 router behind HTTP, on a free loopback port. Prints its base URL.
// Storage, search and validation are Medplum's. Its router leaves paging links and the Location
// header to the web server, so they are added here.
import { createServer } from 'node:http';
import { text } from 'node:stream/consumers';
import { getStatus, normalizeOperationOutcome, validateResource } from '@medplum/core';
import { FhirRouter, MemoryRepository } from '@medplum/fhir-router';
import './definitions.mjs';

const BASE_PATH = '/fhir/';
const router = new FhirRouter();
const repository = new MemoryRepository();

async function route(request) {
  try {
    const sent = await text(request);
    const body = sent ? JSON.parse(sent) : undefined;
    if (body) validateResource(body);
    const url = request.url.slice(BASE_PATH.length);
    const { method, headers } = request;
    return await router.handleRequest(
      { method, url, headers, body, pathname: '', params: {}, query: {} },
      repository,
    );
  } catch (error) {
    return [normalizeOperationOutcome(error)];
  }
}

function linkNextPage(bundle, requestUrl) {
  const next = new URL(requestUrl, base());
  const offset = Number(next.searchParams.get('_offset')) + (bundle.entry?.length ?? 0);
  if (offset < bundle.total) {
    next.searchParams.set('_offset', offset);
    bundle.link = [{ relation: 'next', url: next.href }];
  }
}

async function answer(request, response) {
  const [outcome, resource = outcome] = await route(request);
  if (resource.type === 'searchset') linkNextPage(resource, request.url);
  response.statusCode = getStatus(outcome);
  response.setHeader('Content-Type', 'application/fhir+json');
  if (request.method !== 'GET' && resource.meta?.versionId) {
    const { resourceType, id, meta } = resource;
    response.setHeader('Location', `${base()}${resourceType}/${id}/_history/${meta.versionId}`);
  }
  response.end(JSON.stringify(resource));
}

const server = createServer(answer);
const base = () => `http://127.0.0.1:${server.address().port}${BASE_PATH}`;
server.listen(0, '127.0.0.1', () => console.log(base()));
