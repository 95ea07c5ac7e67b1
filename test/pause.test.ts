import { confirmationId } from './support/orders.ts';
import { test } from './support/test.ts';
import { until } from './support/until.ts';

const twoWorkers = ['api', 'operator', 'worker', 'worker'];
const placeOrders = (system, count) => Promise.all(Array.from({ length: count }, () => system.placeOrder()));

test.concurrent('once a pause is answered no worker sends, even in mid-dialogue, and a resume sends each mail once', async ({
  startSystem,
  expect,
}) => {
  const system = await startSystem({ services: twoWorkers, env: { SMTP_CONNECTIONS: '2' } });
  await until(async () => (await system.queue()).consumerCount === 2);
  const beforeTheClaim = system.smtp.hold('data');
  const orders = await placeOrders(system, 30);
  await beforeTheClaim.reached(4);
  expect((await system.operator.post('/v1/pause')).body).toEqual({ paused: true });
  beforeTheClaim.release();
  orders.push(await system.placeOrder());

  await until(async () => {
    const { consumerCount, messageCount } = await system.queue();
    return consumerCount === 0 && messageCount >= orders.length;
  });
  expect(system.smtp.mails).toEqual([]);
  expect((await system.operator.get('/v1/status')).body).toMatchObject({
    flowing: false,
    paused: true,
    causes: ['Sending is paused.'],
    counts: { queued: 31 },
    oldestQueuedAt: expect.any(String),
  });

  await system.operator.post('/v1/resume');
  for (const order of orders) expect((await system.reaches(confirmationId(order), 'sent')).attempts).toBe(1);
  expect(system.smtp.mails).toHaveLength(orders.length);
  expect((await system.operator.get('/v1/audit')).body.items).toMatchObject([
    { action: 'resume' },
    { action: 'pause' },
  ]);
});

test.concurrent('SMTP_RATE_PER_SECOND holds for two workers together', async ({ startSystem, expect }) => {
  const system = await startSystem({ services: twoWorkers, env: { SMTP_RATE_PER_SECOND: '10' } });
  await until(async () => (await system.queue()).consumerCount === 2);
  const began = Date.now();
  await placeOrders(system, 50);
  const mails = await system.smtp.received(50);

  // A busy machine can only make a mail later than its turn.
  expect(mails.filter((mail, turn) => mail.receivedAt < began + turn * 100 - 10)).toEqual([]);
  const workers = system.services.filter(({ command }) => command === 'worker');
  expect(workers.map(({ lines }) => lines.some((line) => line.includes('mail sent')))).toEqual([true, true]);
  expect(new Set(mails.map(({ id }) => id)).size).toBe(50);
});
