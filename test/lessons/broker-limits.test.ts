// Limits that hold for a whole broker, so these tests take turns on one of their own.
import { once } from 'node:events';
import { afterAll, beforeAll, expect, test } from 'vitest';
import {
  duplicatesOf,
  logged,
  notificationOf,
  outboxEmptied,
  placeOrders,
  sentOnce,
  statusOf,
} from '../faults/checks.ts';
import { startOwnStores } from '../support/stores.ts';
import { startSharedSystem } from '../support/test.ts';
import { until } from '../support/until.ts';
import { naiveShop } from './naive.ts';

let own;
let system;
beforeAll(async () => {
  const advancedConfig =
    '[{rabbit, [{consumer_timeout, 2000}, {channel_tick_interval, 250}, {max_message_size, 262144}]}].';
  own = await startOwnStores({ postgres: false, rabbitmq: { advancedConfig } });
  system = await startSharedSystem({ stores: own.stores });
});
afterAll(async () => {
  await system?.stop();
  await own?.stop();
});

test('lesson 7: work that outlasts consumer_timeout is given to a second worker', async () => {
  const naive = await naiveShop(system);
  await naive.publish();
  const slow = await naive.worker();
  const [timeout] = await once(slow.channel, 'error');
  expect(timeout.message).toMatch(/PRECONDITION_FAILED.*timed out/);
  await naive.worker();
  await naive.sendMail();
  // The first worker was slow, not dead.
  await naive.sendMail();
  expect(naive.mails()).toHaveLength(2);

  // Ours holds its lock in Postgres, for as long as it is alive. Whoever gets the message next finds it taken.
  const second = await system.start('worker');
  const reply = system.smtp.hold('reply');
  const order = await system.placeOrder();
  await reply.reached();
  await until(() => system.services.some((service) => logged(service, 'timed out').length));
  await until(() => duplicatesOf(system, order));
  expect(await notificationOf(system, order)).toMatchObject({ state: 'sending' });
  reply.release();
  await sentOnce(system, order);
  await second.stop();
});

test.for([
  { alarm: 'memory', command: 'set_vm_memory_high_watermark', raise: '0', clear: '0.6' },
  { alarm: 'disk', command: 'set_disk_free_limit', raise: '1000000GB', clear: '50MB' },
])('during a $alarm alarm, orders are accepted and the queue is drained', async ({ alarm, command, raise, clear }) => {
  await system.operator.post('/v1/pause');
  await until(async () => (await system.queue()).consumerCount === 0);
  const before = await placeOrders(system, 5);
  await outboxEmptied(system);

  await own.rabbitmq.ctl(command, raise);
  const during: any[] = [];
  const blocked = async () => {
    during.push(await system.placeOrder());
    return (await statusOf(system)).causes.join().includes(`alarm: low on ${alarm}`);
  };
  await until(blocked, { interval: 200 });
  expect(await system.cli(['doctor'])).toMatchObject({ code: 1, stdout: expect.stringContaining(`low on ${alarm}`) });
  await system.operator.post('/v1/resume');
  await sentOnce(system, ...before);

  // New orders wait in Postgres, not in the memory of the API.
  const unconfirmed = async () =>
    /^bookstore_unconfirmed_publishes (\d+)/m.exec((await system.api.get('/metrics')).text)[1];
  await until(async () => /connection="publisher"} 0/.test((await system.api.get('/metrics')).text));
  const held = Number(await unconfirmed());
  during.push(...(await placeOrders(system, 20)));
  expect(Number(await unconfirmed())).toBeLessThanOrEqual(held);

  await own.rabbitmq.ctl(command, clear);
  await sentOnce(system, ...during);
});

test('a message that is too large for the broker does not keep those behind it out', async () => {
  await system.worker.stop();
  const away = await system.proxyTo(system.amqpUrl);
  away.refuse();
  const service = await system.start('serve', { AMQP_URL: away.url }, { ready: false });
  const large = await system.placeOrder({ metadata: { filler: 'x'.repeat(400_000) } });
  const small = await placeOrders(system, 30);

  await away.restore();
  await sentOnce(system, ...small);
  expect(logged(service, 'is larger than')).not.toEqual([]);
  expect(await notificationOf(system, large)).toMatchObject({ state: 'queued' });
});
