import { afterAll, afterEach, beforeAll, expect, test } from 'vitest';
import { DLQ, QUEUE } from '../support/system.ts';
import { startSharedSystem } from '../support/test.ts';
import { until } from '../support/until.ts';
import { logged, outboxEmptied, outboxOf, placeOrders, sentOnce, statusOf } from './checks.ts';

let system;
let broker;
beforeAll(async () => {
  system = await startSharedSystem({ proxied: true, env: { SMTP_CONNECTIONS: '2' } });
  broker = system.proxy.broker;
});
afterEach(async () => {
  await broker.restore();
  await until(async () => (await statusOf(system)).flowing);
});
afterAll(() => system.stop());

const unready = () => until(async () => !(await system.worker.isReady()));

test('a consumer that the broker cancels is not ready until it consumes again', async () => {
  await until(async () => (await system.queue()).consumerCount === 1);
  broker.hold('toServer');
  await (await system.channel()).deleteQueue(QUEUE);
  await unready();
  await until(() => logged(system.worker, 'the broker cancelled the consumer').length);

  await broker.restore();
  await sentOnce(system, await system.placeOrder());
  expect(await system.worker.isReady()).toBe(true);
});

test('a channel that the broker closes is not ready until it is open again', async () => {
  // The worker declares its queues every few seconds, and one with other arguments closes the channel.
  const channel = await system.channel();
  broker.hold('toServer');
  await channel.deleteQueue(DLQ);
  await channel.assertQueue(DLQ);
  await broker.restore();
  await unready();
  await until(async () => (await statusOf(system)).causes.join().includes('PRECONDITION_FAILED'));

  const order = await system.placeOrder();
  await channel.deleteQueue(DLQ);
  await sentOnce(system, order);
});

test('connections that are cut with mail in hand cause no second mail', async () => {
  const reply = system.smtp.hold('reply');
  const orders = await placeOrders(system, 10);
  await reply.reached(2);
  const { accepted } = broker;
  broker.cut();
  await until(() => broker.accepted >= accepted + 4);
  await system.worker.ready();
  reply.release();
  await sentOnce(system, ...orders);
  await outboxEmptied(system);
});

test('an order that is accepted while the broker is away is published by the next process', async () => {
  broker.refuse();
  await until(async () => (await statusOf(system)).causes.join().includes('RabbitMQ'));
  await unready();
  const order = await system.placeOrder();
  expect(await outboxOf(system, order)).toHaveLength(1);

  await system.worker.restart('SIGKILL', { ready: false });
  await broker.restore();
  await sentOnce(system, order);
});
