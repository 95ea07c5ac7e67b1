import { once } from 'node:events';
import { request } from 'node:http';
import { anOrder } from '../support/orders.ts';
import { KEYS, QUEUE } from '../support/system.ts';
import { test } from '../support/test.ts';
import { until } from '../support/until.ts';
import { logged, outboxEmptied, placeOrders, sentOnce, statusOf } from './checks.ts';

test.concurrent('on SIGTERM a worker gives back what it has not claimed, and records the rest', async ({
  startSystem,
  expect,
}) => {
  const system = await startSystem({ services: ['api', 'operator', 'worker'], env: { SMTP_CONNECTIONS: '3' } });
  const { worker } = system;
  const reply = system.smtp.hold('reply');
  const claimed = await placeOrders(system, 2);
  await reply.reached(2);
  const data = system.smtp.hold('data');
  const unclaimed = await placeOrders(system, 6);
  await data.reached();
  await outboxEmptied(system);

  worker.signal('SIGTERM');
  await until(async () => (await system.queue()).messageCount >= 6);
  await until(async () => (await statusOf(system)).causes.join().includes('finish its mail and stop'));
  await until(() => logged(worker, 'a kill now may leave it in doubt').length);
  expect([worker.running, await worker.isReady()]).toEqual([true, false]);
  reply.release();
  data.release();
  expect(await worker.exited).toEqual({ code: 0, signal: null });
  expect(await system.sql('select from workers')).toEqual([]);

  // Nothing came back at the cost of a delivery, and the acks of what was sent were not lost.
  const channel = await system.channel();
  for (let message = await channel.get(QUEUE); message; message = await channel.get(QUEUE)) {
    expect(message.fields.redelivered).toBe(false);
  }
  await channel.close();
  await system.start('serve');
  await sentOnce(system, ...claimed, ...unclaimed);
});

test.concurrent('on SIGTERM a request in progress is answered, with every other server away', async ({
  startSystem,
  expect,
}) => {
  const system = await startSystem({ proxied: true });
  const headers = { authorization: `Bearer ${KEYS.order}`, expect: '100-continue' };
  const upload = request(`${system.api.url}/v1/orders`, { method: 'POST', headers });
  await once(upload, 'continue');
  system.proxy.broker.silence();
  system.proxy.smtp.refuse();

  system.worker.signal('SIGTERM');
  await until(() => system.api.get('/health/live').then(() => false, Boolean));
  const [response] = await once(upload.end(JSON.stringify(anOrder())), 'response');
  expect(response.resume().statusCode).toBe(201);
  expect(await system.worker.exited).toEqual({ code: 0, signal: null });
  expect(await system.sql('select from outbox')).toHaveLength(1);
});
