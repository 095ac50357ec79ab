// oidc-provider as the token endpoint of SMART Backend Services. Reads a client, and prints its URL.
import { createServer } from 'node:http';
import { createInterface } from 'node:readline';
import Provider from 'oidc-provider';

console.info = () => {}; // Its notices would get among our lines.
const server = createServer();
await new Promise((listening) => server.listen(0, '127.0.0.1', listening));
const url = `http://127.0.0.1:${server.address().port}`;

for await (const line of createInterface({ input: process.stdin })) {
  const client = JSON.parse(line);
  const provider = new Provider(url, {
    clients: [{ ...client, redirect_uris: [], response_types: [] }],
    scopes: client.scope.split(' '),
    features: { clientCredentials: { enabled: true } },
    enabledJWA: { clientAuthSigningAlgValues: ['RS384', 'ES384'] },
  });
  server.on('request', provider.callback());
  console.log(JSON.stringify({ url }));
}
process.exit();
