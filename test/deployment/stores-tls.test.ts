import { afterAll, beforeAll } from 'vitest';
import { freePort, LOOPBACK } from '../../cli/dev/ports.ts';
import { removeFolder, temporaryFolder } from '../support/folders.ts';
import { confirmationId } from '../support/orders.ts';
import { runCli } from '../support/process.ts';
import { startOwnStores } from '../support/stores.ts';
import { test } from '../support/test.ts';
import { changed } from '../support/urls.ts';
import { makeCertificates } from './certificates.ts';

const folder = temporaryFolder();
const server = await makeCertificates(folder);
const client = await makeCertificates(folder, 'DNS:shop', 'client');
const tlsPort = String(await freePort());
let own: Awaited<ReturnType<typeof startOwnStores>>;

beforeAll(async () => {
  own = await startOwnStores({
    postgres: {
      config: ['ssl = on'],
      files: {
        'server.crt': server.cert,
        'server.key': server.key,
        'pg_hba.conf': `hostssl all all ${LOOPBACK}/32 scram-sha-256\n`,
      },
    },
    rabbitmq: {
      config: [
        `listeners.ssl.default = ${LOOPBACK}:${tlsPort}`,
        `ssl_options.certfile = ${server.certFile}`,
        `ssl_options.keyfile = ${server.keyFile}`,
        `ssl_options.cacertfile = ${client.caFile}`,
        'ssl_options.verify = verify_peer',
        'ssl_options.fail_if_no_peer_cert = true',
      ],
    },
  });
});
afterAll(async () => {
  await own?.stop();
  removeFolder(folder);
});

const sslrootcert = server.caFile;
const identity = { certfile: client.certFile, keyfile: client.keyFile };
const amqps = (url: string, options: object, hostname = LOOPBACK) =>
  changed(url, { protocol: 'amqps:', hostname, port: tlsPort }, options);

test('mail flows with TLS to both stores, and no warning is printed', async ({ startSystem, expect }) => {
  const databaseUrl = changed(own.stores.databaseUrl, {}, { sslmode: 'verify-full', sslrootcert });
  const system = await startSystem({ stores: { ...own.stores, databaseUrl }, services: [] });
  const service = await system.start('serve', {
    DATABASE_URL: changed(system.databaseUrl, {}, { sslmode: 'require' }),
    AMQP_URL: amqps(system.amqpUrl, { cacertfile: server.caFile, ...identity }),
  });
  await system.reaches(confirmationId(await system.placeOrder()), 'sent');
  expect(system.smtp.mails).toHaveLength(1);
  expect(service.lines.filter((line) => !line.startsWith('{'))).toEqual([]);
});

// NODE_EXTRA_CA_CERTS stands in for a provider whose certificate comes from a public CA.
const publicCa = { NODE_EXTRA_CA_CERTS: server.caFile };

test.for<[string, string, object, object, RegExp?]>([
  ['require, a public CA and channel binding', LOOPBACK, { sslmode: 'require', channel_binding: 'require' }, publicCa],
  ['sslrootcert=system', LOOPBACK, { sslrootcert: 'system' }, publicCa],
  ['prefer and a private CA', LOOPBACK, { sslmode: 'prefer', sslrootcert }, {}],
  ['verify-ca under another name', 'localhost', { sslmode: 'verify-ca', sslrootcert }, {}],
  ['no-verify', LOOPBACK, { sslmode: 'no-verify' }, {}],
  ['no sslmode', LOOPBACK, {}, {}, /add sslmode=verify-full/],
  ['require and an unknown CA', LOOPBACK, { sslmode: 'require' }, {}, /add sslrootcert=/],
  ['the wrong CA', LOOPBACK, { sslrootcert: client.caFile }, {}, /add sslrootcert=/],
  ['another name', 'localhost', { sslmode: 'require', sslrootcert }, {}, /host that the certificate names/],
  ['a CA file that is missing', LOOPBACK, { sslrootcert: `${folder}/none` }, {}, /DATABASE_URL: ENOENT/],
])('Postgres with %s', async ([, hostname, options, env, advice], { expect }) => {
  const DATABASE_URL = changed(own.stores.databaseUrl, { hostname }, options);
  const { code, stderr } = await runCli(['migrate'], { DATABASE_URL, ...env });
  expect([code, stderr]).toEqual(advice ? [1, expect.stringMatching(advice)] : [0, '']);
});

test.for<[string, string, object, RegExp]>([
  ['a private CA', LOOPBACK, { cacertfile: server.caFile }, /^ok +RabbitMQ/m],
  ['an unknown CA', LOOPBACK, {}, /Add \?cacertfile=/],
  ['another name', 'localhost', { cacertfile: server.caFile }, /host that the certificate names/],
  ['a CA file that is missing', LOOPBACK, { cacertfile: `${folder}/none` }, /Check the paths in AMQP_URL/],
])('RabbitMQ with %s', async ([, hostname, options, says], { expect }) => {
  const AMQP_URL = amqps(own.stores.amqpUrl, { ...options, ...identity }, hostname);
  expect((await runCli(['doctor'], { AMQP_URL })).stdout).toMatch(says);
});
