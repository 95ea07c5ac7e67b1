// What a crash does to a consumer. Each lesson shows a naive worker first, then ours under the same fault.
import { duplicatesOf, mailsOf, reaches, sentOnce } from '../faults/checks.ts';
import { anEvent, anOrder } from '../support/orders.ts';
import { DLQ } from '../support/system.ts';
import { test } from '../support/test.ts';
import { until } from '../support/until.ts';
import { naiveShop } from './naive.ts';

test.concurrent('lesson 1: a crash between the send and the ack brings the message back', async ({
  startSystem,
  expect,
}) => {
  const system = await startSystem({ proxied: true });

  const naive = await naiveShop(system);
  await naive.publish();
  const first = await naive.worker();
  await naive.sendMail();
  first.crash();
  const second = await naive.worker();
  expect(second.message.fields.redelivered).toBe(true);
  expect(second.message.properties.headers['x-delivery-count']).toBe(1);
  // The flag cannot tell whether the crash came before the send or after it, so the worker has to send.
  await naive.sendMail();
  expect(naive.mails()).toHaveLength(2);

  // Ours records the result before it acks, and the record outlives the crash.
  const reply = system.smtp.hold('reply');
  const order = await system.placeOrder();
  await reply.reached();
  system.proxy.broker.drop('toServer');
  reply.release();
  await reaches(system, order, 'sent');
  await system.worker.kill();
  system.proxy.broker.cut();
  await system.proxy.broker.restore();
  await system.worker.start();
  await until(() => duplicatesOf(system, order));
  await sentOnce(system, order);
});

test.concurrent('lesson 2: with auto-ack, a crash loses the message', async ({ startSystem, expect }) => {
  const system = await startSystem();

  const naive = await naiveShop(system);
  await naive.publish();
  const worker = await naive.worker({ noAck: true });
  worker.crash();
  await until(async () => (await system.queue(naive.queue)).consumerCount === 0);
  expect(await naive.producer.get(naive.queue)).toBe(false);
  expect(naive.mails()).toHaveLength(0);

  // Ours acks last. It dies here one step before its claim, and the broker hands the message out again.
  const data = system.smtp.hold('data', { times: 1 });
  const order = anOrder();
  await system.publish(anEvent(order));
  await data.reached();
  await system.worker.restart('SIGKILL');
  await sentOnce(system, order);
});

test.concurrent('lesson 4: a delivery limit stops a message that kills its worker', async ({ startSystem, expect }) => {
  const system = await startSystem({ services: ['operator'], env: { SMTP_CONNECTIONS: '1' } });

  const naive = await naiveShop(system, {
    'x-delivery-limit': 3,
    'x-dead-letter-exchange': '',
    'x-dead-letter-routing-key': 'naive.dlq',
  });
  await naive.producer.assertQueue('naive.dlq');
  await naive.publish('poison');
  await naive.publish('innocent');
  // The limit counts returns, so 3 means four attempts.
  for (let attempt = 1; attempt <= 4; attempt++) {
    const worker = await naive.worker();
    await until(() => worker.messages.length === 2);
    worker.crash();
  }
  // The message that was merely prefetched is dead-lettered with it, and nothing says which is which.
  await until(async () => (await system.queue('naive.dlq')).messageCount === 2);

  // Ours tries each dead letter alone, and lists only the one during which it dies again.
  await system.setPolicy({ 'delivery-limit': 3 });
  const [poison, ...innocent] = [anOrder(), anOrder(), anOrder(), anOrder()];
  await until(() => system.queue());
  for (const order of [poison, ...innocent]) await system.publish(anEvent(order));
  let deaths = 0;
  const kill = async () => {
    await until(async () => (await system.sql("select from unsent where state = 'sending'")).length === 0);
    const worker = await until(() => system.worker);
    deaths++;
    await worker.restart('SIGKILL', { ready: false }).catch(() => {});
    return 'hang-up';
  };
  system.smtp.on('rcpt', kill, { to: poison.customer.email });
  // It may be dead before the start has noticed that it lived.
  await system.start('worker', {}, { ready: false }).catch(() => {});

  for (let death = 1; death <= 5; death++) await until(() => deaths >= death);
  expect(await reaches(system, poison, 'dead')).toMatchObject({ reason: 'delivery_limit' });
  await sentOnce(system, ...innocent);
  expect(deaths).toBe(4 + 1);
  expect(mailsOf(system, poison)).toHaveLength(0);
  expect((await system.queue(DLQ)).messageCount).toBe(0);
  await until(async () => (await system.sql('select from suspects')).length === 0);
}, 360_000);

test.concurrent('lesson 6: a set of ids in memory does not survive a restart', async ({ startSystem, expect }) => {
  const system = await startSystem();

  const naive = await naiveShop(system);
  async function runUntilRestart(copies: number) {
    const seen = new Set();
    for (let copy = 0; copy < copies; copy++) {
      await naive.publish('order-1');
      const { properties } = await until(() => naive.producer.get(naive.queue, { noAck: true }));
      if (!seen.has(properties.messageId)) await naive.sendMail();
      seen.add(properties.messageId);
    }
  }
  await runUntilRestart(2);
  expect(naive.mails()).toHaveLength(1);
  await runUntilRestart(1);
  expect(naive.mails()).toHaveLength(2);

  // Ours keeps the set in Postgres, as processed_ids.
  const event = anEvent();
  await system.publish(event);
  await reaches(system, event.order, 'sent');
  await system.worker.restart('SIGKILL');
  await system.publish(event);
  await until(() => duplicatesOf(system, event.order));
  await sentOnce(system, event.order);
});
