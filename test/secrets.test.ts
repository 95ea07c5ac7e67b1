import { confirmationId } from './support/orders.ts';
import { smtpCause } from './support/status.ts';
import { manage } from './support/stores.ts';
import { KEYS } from './support/system.ts';
import { test } from './support/test.ts';
import { AWKWARD_PASSWORD, changed } from './support/urls.ts';

test.concurrent('a percent-encoded password works in all three URLs', async ({ startSystem, expect }) => {
  const system = await startSystem({
    services: [],
    smtp: {
      authOptional: false,
      onAuth: ({ password }, _session, done) =>
        done(null, { user: password === AWKWARD_PASSWORD ? 'shop' : undefined }),
    },
  });
  const login = { username: `${system.name}@ş`, password: AWKWARD_PASSWORD };
  await system.sql(`create role "${login.username}" superuser login password '${login.password}'`);
  system.defer(() => system.sql(`drop role "${login.username}"`));
  const user = encodeURIComponent(login.username);
  await manage(system.stores, 'PUT', `users/${user}`, { password: login.password, tags: '' });
  system.defer(() => manage(system.stores, 'DELETE', `users/${user}`));
  await manage(system.stores, 'PUT', `permissions/${system.name}/${user}`, {
    configure: '.*',
    write: '.*',
    read: '.*',
  });

  await system.start('serve', {
    DATABASE_URL: changed(system.databaseUrl, login),
    AMQP_URL: changed(system.amqpUrl, login),
    SMTP_URL: changed(system.smtp.url, login),
  });

  await system.reaches(confirmationId(await system.placeOrder()), 'sent');
  expect(system.smtp.mails).toHaveLength(1);
});

test.concurrent('a password is not sent to a server that offers no STARTTLS, and the status says why', async ({
  startSystem,
  expect,
}) => {
  const system = await startSystem({ services: ['api', 'operator'] });
  const nodeArgs = ['--import', new URL('./support/names-on-loopback.js', import.meta.url).href];
  const SMTP_URL = changed(system.smtp.url, { hostname: 'mail.books.test', username: 'shop', password: 'hunter2' });
  await system.start('worker', { SMTP_URL }, { nodeArgs });
  const order = await system.placeOrder();

  await smtpCause(system, /No encrypted connection.*password/);
  expect(system.smtp.seen.connect).toBeGreaterThan(0);
  expect(system.smtp.seen).toMatchObject({ auth: 0, mail: 0 });
  expect(await system.notification(confirmationId(order))).toMatchObject({ state: 'queued', attempts: 0 });

  const doctor = await system.cli(['doctor'], { SMTP_URL }, { nodeArgs });
  expect(doctor.stdout).toContain('Use a port that offers STARTTLS');
  expect(system.smtp.seen.auth).toBe(0);
});

test.concurrent.for([
  ['operator', { OPERATOR_API_KEYS: `olive:${KEYS.operator},otto:${KEYS.operator}` }],
  ['operator', { SUPPORT_API_KEYS: `olive:${KEYS.operator}` }],
  ['api', { ORDER_API_KEYS: KEYS.operator }],
  ['serve', { ORDER_API_KEYS: `${KEYS.order},${KEYS.support}` }],
] as const)('%s refuses a key with two owners (%#)', async ([command, env], { startSystem, expect }) => {
  const system = await startSystem({ services: [] });
  const { code, stderr } = await system.cli([command], { ...env, PORT: '0' });
  expect(code).toBe(1);
  expect(stderr).toMatch(/_API_KEYS \(key \d\) and \w+_API_KEYS \(key \d\) are the same/);
  expect(stderr).not.toContain('for-tests');
});

test.concurrent('one name may have two keys, and a key in a URL opens nothing', async ({ startSystem, expect }) => {
  const next = 'the-next-operator-key-0123456789';
  const env = { OPERATOR_API_KEYS: `olive:${KEYS.operator},olive:${next}` };
  const { operator } = await startSystem({ services: ['operator'], env });
  expect((await operator.get('/v1/status')).status).toBe(200);
  expect((await operator.withKey(next).get('/v1/status')).status).toBe(200);
  expect((await fetch(`${operator.url}/v1/status?key=${next}&access_token=${next}`)).status).toBe(401);
});

test.concurrent('no key or password reaches a log, an answer or the metrics', async ({ startSystem, expect }) => {
  const system = await startSystem({ services: [], env: { LOG_LEVEL: 'debug' } });
  const wrong = { username: 'nobody', password: 'wrong-password-for-tests' };
  system.smtp.on('auth', '535 5.7.8 Authentication failed');
  await system.start('serve', { SMTP_URL: changed(system.smtp.url, wrong) });
  const stores = { DATABASE_URL: changed(system.databaseUrl, wrong), AMQP_URL: changed(system.amqpUrl, wrong) };
  const lockedOut = await system.start('worker', stores, { ready: false });
  await system.placeOrder();
  await smtpCause(system, /535/);
  await expect.poll(() => lockedOut.lines.join(), { timeout: 60_000 }).toMatch(/ACCESS.REFUSED/);

  const answers = await Promise.all([
    system.api.withKey('unknown-key-for-tests-0123456789').get('/v1/orders/1'),
    system.api.withKey(KEYS.operator).get('/v1/orders/1'),
    system.api.get(`/v1/nowhere?key=${KEYS.order}`),
    system.api.get(`/v1/orders/%zz${KEYS.order}`),
    system.support.post('/v1/pause', {}),
    system.operator.get('/v1/status'),
    system.operator.get('/metrics'),
    fetch(`${lockedOut.url}/health/ready`).then(async (response) => ({ text: await response.text() })),
  ]);
  const commands = await Promise.all([system.cli(['migrate'], stores), system.cli(['doctor'], stores)]);
  await Promise.all(system.services.map((service) => service.stop()));

  const everything = JSON.stringify([answers.map(({ text }) => text), commands, system.logs(100_000)]);
  expect(everything).toContain('password authentication failed');
  expect(everything).not.toContain('for-tests');
});
