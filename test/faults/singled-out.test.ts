import { confirmationId } from '../support/orders.ts';
import { test } from '../support/test.ts';
import { until } from '../support/until.ts';
import { placeOrders, sentOnce } from './checks.ts';

test.concurrent.for(['554 5.7.1 Relay access denied', '454 4.7.1 Relay access denied', 'hang-up'])(
  'a mail that alone meets "%s" is listed in the end, though that looks like an outage',
  async (cue, { startSystem, expect }) => {
    const system = await startSystem({ env: { RETRY_SCHEDULE: '50ms' } });
    system.smtp.on('rcpt', cue, { to: 'odd@example.com' });
    const odd = confirmationId(await system.placeOrder({ customer: { email: 'odd@example.com' } }));
    await until(async () => {
      await system.reaches(confirmationId(await system.placeOrder()), 'sent');
      return (await system.notification(odd)).state === 'dead';
    });
    expect(await system.notification(odd)).toMatchObject({ reason: 'retries_exhausted', attempts: 2 });
  },
);

test.concurrent('a trial takes new mail before mail that has failed already', async ({ startSystem, expect }) => {
  const system = await startSystem({ env: { SMTP_CONNECTIONS: '6' } });
  const tried: string[] = [];
  let fresh: Promise<{ id: string; customer: { email: string } }> | undefined;
  const together = system.smtp.hold('rcpt', { times: 6 });
  system.smtp.on('rcpt', async ({ to = '' }) => {
    // Once all six have failed and the trials have begun, a new order joins the back of the queue.
    if (tried.push(to) === 9) {
      fresh = system.placeOrder();
      await until(async () => (await system.queue()).messageCount >= 6);
    }
    return to.endsWith('@odd.example') && '554 Relay access denied';
  });
  await placeOrders(system, 6, (n) => ({ customer: { email: `reader${n}@odd.example` } }));
  await together.reached(6);
  together.release();

  const order = await until(() => fresh);
  await sentOnce(system, order);
  // The trial that was under way may have tried a second connection.
  expect(tried.indexOf(order.customer.email)).toBeLessThanOrEqual(10);
});

test.concurrent.for(['550 5.4.5 Daily user sending limit exceeded', '421 4.7.0 Try again later'])(
  'a limit that lets some mail through costs the rest no attempt: %s',
  async (limit, { startSystem }) => {
    const system = await startSystem();
    const lift = system.smtp.on('rcpt', limit, { to: 'unlucky@example.com' });
    const unlucky = await system.placeOrder({ customer: { email: 'unlucky@example.com' } });
    const tries = async () =>
      (await system.sql('select revision from unsent where id = $1', [confirmationId(unlucky)]))[0].revision;
    for (let round = 0; round < 6; round++) {
      await sentOnce(system, await system.placeOrder());
      const before = await tries();
      await until(async () => (await tries()) > before);
    }
    lift();
    await sentOnce(system, unlucky);
  },
);
