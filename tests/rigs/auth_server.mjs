// oidc-provider as a SMART authorisation server, with a gate that lets only its tokens through to a
// FHIR server. OAuth and OpenID Connect are oidc-provider's; SMART's launch context is added here.
// Prints its URL, reads {fhir, clients}, and then answers each {user, ...} with a launch id.
import { generateKeyPairSync, randomUUID } from 'node:crypto';
import { createServer } from 'node:http';
import { createInterface } from 'node:readline';
import { text } from 'node:stream/consumers';
import Provider from 'oidc-provider';

console.info = () => {}; // Its notices would get among our lines.
const server = createServer();
await new Promise((listening) => server.listen(0, '127.0.0.1', listening));
// To a browser, localhost is another site than the service's 127.0.0.1.
const origin = `http://localhost:${server.address().port}`;
console.log(origin);
const lines = createInterface({ input: process.stdin })[Symbol.asyncIterator]();
const { fhir, clients } = JSON.parse((await lines.next()).value);

const launches = new Map();
const byGrant = new Map();
let latest; // who signs in where there is no launch id
const { privateKey } = generateKeyPairSync('rsa', { modulusLength: 2048 });
const provider = new Provider(origin, {
  clients,
  jwks: { keys: [privateKey.export({ format: 'jwk' })] },
  cookies: { keys: [randomUUID()] },
  claims: { openid: ['sub', 'roles'], fhirUser: ['fhirUser'] },
  conformIdTokenClaims: false,
  extraParams: ['launch', 'aud'],
  pkce: { required: () => true },
  enabledJWA: { clientAuthSigningAlgValues: ['ES384', 'RS384'] },
  findAccount: (_, user, code) => ({
    accountId: user,
    claims: () => ({ sub: user, fhirUser: `${origin}/${user}`, roles: byGrant.get(code?.grantId)?.roles }),
  }),
  loadExistingGrant: ({ oidc }) => oidc.result?.consent && provider.Grant.find(oidc.result.consent.grantId),
  issueRefreshToken: (_, __, code) => code.scopes.has('online_access'),
  rotateRefreshToken: true,
  expiresWithSession: () => false, // or a second launch would end the first one's token
  ttl: { AccessToken: ({ oidc }, token) => (oidc.params.code && byGrant.get(token.grantId).firstSeconds) || 3600 },
  features: {
    devInteractions: { enabled: false },
    resourceIndicators: {
      defaultResource: () => origin,
      useGrantedResource: () => true,
      getResourceServerInfo: ({ oidc }) => ({
        scope: oidc.params.scope ?? byGrant.get(oidc.entities.Grant.jti).scope,
      }),
    },
  },
});
provider.use(async (ctx, next) => {
  await next();
  const context = ctx.path === '/token' && byGrant.get(ctx.oidc.entities.AccessToken?.grantId);
  if (context) Object.assign(ctx.body, context.reply);
});

async function consent(request, response) {
  const { params } = await provider.interactionDetails(request, response);
  const context = params.launch ? launches.get(params.launch) : latest;
  launches.delete(params.launch);
  if (!context) return provider.interactionFinished(request, response, { error: 'access_denied' });
  const grant = new provider.Grant({ accountId: context.user, clientId: params.client_id });
  grant.addOIDCScope('openid fhirUser');
  grant.addResourceScope(origin, params.scope); // to whoever asks, as many providers do
  const grantId = await grant.save();
  byGrant.set(grantId, { ...context, scope: params.scope, aud: params.aud });
  const result = { login: { accountId: context.user }, consent: { grantId } };
  return provider.interactionFinished(request, response, result);
}

function discovery(site, path) {
  const [authorize, token] = [`${origin}/auth`, `${origin}/token`];
  if (site === 'v1' && path === 'metadata') {
    const extension = Object.entries({ authorize, token }).map(([url, valueUri]) => ({ url, valueUri }));
    const url = 'http://fhir-registry.smarthealthit.org/StructureDefinition/oauth-uris';
    return { resourceType: 'CapabilityStatement', rest: [{ security: { extension: [{ url, extension }] } }] };
  }
  return site !== 'v1' && path === '.well-known/smart-configuration' && {
    issuer: origin,
    jwks_uri: `${origin}/jwks`,
    authorization_endpoint: authorize,
    token_endpoint: token,
    capabilities: ['launch-ehr', 'sso-openid-connect', 'permission-online', 'client-public',
      'client-confidential-symmetric', 'client-confidential-asymmetric'],
  };
}

// A token is good at its `aud`, for its own patient, and for the types in its scopes' dialect.
async function isAllowed(request, site, base, path) {
  const value = request.headers.authorization?.replace('Bearer ', '');
  if (value === 'made-up') return request.method === 'GET'; // the hooks' token
  const token = await provider.AccessToken.find(value);
  if (!token) return false;
  const { aud, reply } = byGrant.get(token.grantId);
  const named = decodeURIComponent(path).match(/(?:^Patient\/|patient=(?:Patient\/)?)([^&]+)/)?.[1];
  const [read, write] = site === 'v1' ? ['read', 'write'] : ['c?ru?s?', 'crus|crs'];
  const scope = new RegExp(`patient/${path.match(/\w+/)}\\.(${request.method === 'GET' ? read : write})\\b`);
  return aud === base && (named ?? reply.patient) === reply.patient && scope.test(token.scope);
}

async function gate(request, response, site, path) {
  const base = `${origin}/ehr/${site}`;
  const found = discovery(site, path);
  if (found) return response.end(JSON.stringify(found));
  if (!(await isAllowed(request, site, base, path))) return response.writeHead(401).end();
  const { method } = request;
  const headers = Object.entries(request.headers).filter(([name]) => name.startsWith('if-'));
  const reply = await fetch(`${fhir}/${path}`, { method, headers, body: (await text(request)) || undefined });
  response.writeHead(reply.status, { 'content-type': 'application/fhir+json' });
  return response.end((await reply.text()).replaceAll(fhir, base));
}

// An EHR's page with the app in a frame.
function frame(response, source) {
  response.writeHead(200, { 'content-type': 'text/html' });
  response.end(`<iframe title="App" width="1100" height="700" src="${source.replaceAll('&', '&amp;')}"></iframe>`);
}

const oidc = provider.callback();
server.on('request', (request, response) => {
  const [, site, path] = request.url.match(/^\/ehr\/(\w+)\/(.*)/) ?? [];
  const url = new URL(request.url, origin);
  if (site) return gate(request, response, site, path);
  if (url.pathname === '/frame') return frame(response, url.searchParams.get('src'));
  return url.pathname.startsWith('/interaction/') ? consent(request, response) : oidc(request, response);
});
console.log('null');

for await (const line of lines) {
  const id = randomUUID();
  launches.set(id, (latest = JSON.parse(line)));
  console.log(JSON.stringify(id));
}
