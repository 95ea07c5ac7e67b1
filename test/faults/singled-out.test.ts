import { confirmationId } from '../support/orders.ts';
import { test } from '../support/test.ts';
import { until } from '../support/until.ts';

test.concurrent.for(['554 5.7.1 Relay access denied', 'hang-up'])(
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
