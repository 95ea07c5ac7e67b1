import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { dump, postgresTool } from './support/backup.ts';
import { anEvent, anOrder, confirmationId } from './support/orders.ts';
import { test } from './support/test.ts';
import { until } from './support/until.ts';
import { drained, refusedOrders, sentOrder } from './support/work-list.ts';

test("the runbook's steps after a restore end with one mail for each order", async ({
  startSystem,
  folder,
  expect,
}) => {
  const system = await startSystem({ services: ['api', 'worker', 'operator'], env: { SMTP_CONNECTIONS: '1' } });
  const markSent = (body) => system.operator.post('/v1/dead-letters/mark-sent', body);
  const counts = async () => (await system.operator.get('/v1/status')).body.counts;

  // The backup catches mail that is sent, dead, in flight and queued.
  const sent = await sentOrder(system);
  const [replayed, stillDead] = await refusedOrders(system, 2);
  const slow = system.smtp.hold('reply');
  const inFlight = await system.placeOrder();
  await slow.reached();
  const queued = await system.placeOrder();
  const backup = join(folder, 'backup');
  await dump(system, '--format=custom', `--file=${backup}`);

  // Life goes on, with orders and a resend that the backup will never see.
  slow.release();
  await system.operator.post(`/v1/dead-letters/${confirmationId(replayed)}/replay`);
  const resend = (key) =>
    system.operator.post(`/v1/notifications/${confirmationId(sent)}/resend`, {}, { 'idempotency-key': key });
  await resend('before');
  const [posted, published] = [await sentOrder(system), anOrder()];
  await system.publish(anEvent(published));
  await system.reaches(confirmationId(published), 'sent');
  await drained(system);
  await system.worker.stop();
  const neverSent = await system.placeOrder();
  await until(async () => (await system.queue()).messageCount === 1);

  await Promise.all(system.services.map((service) => service.stop()));
  await postgresTool(system, 'pg_restore', '--clean', `--dbname=${system.databaseUrl}`, backup);
  await system.start('operator');
  const ids = system.smtp.mails.map((mail) => mail.id);
  expect((await markSent({ filter: { ids }, dryRun: true })).body).toMatchObject({ matched: 1, unknown: 0 });
  await system.operator.post('/v1/pause');
  await until(async () => (await counts()).sending === 0);

  const filter = { ids: [...ids, 'not an id'] };
  expect((await markSent({ filter, dryRun: true })).body).toMatchObject({ matched: 6, unknown: 3, skipped: 2 });
  const log = join(folder, 'sent.txt');
  writeFileSync(log, `${ids.join('\n')}\n`);
  const { stdout } = await system.cli(['dlq', 'mark-sent', '--ids-from', log, '--yes', '--json']);
  expect(JSON.parse(stdout)).toMatchObject({ state: 'done', matched: 6, done: 6 });
  await Promise.all([system.start('api'), system.start('worker')]);
  await system.operator.post('/v1/resume');
  const orders = [sent, replayed, inFlight, queued, posted, published, neverSent];
  await system.publish(anEvent(published));
  for (const order of orders) expect((await system.api.post('/v1/orders', order)).status).toBe(201);

  for (const order of orders) await system.reaches(confirmationId(order), 'sent');
  await sentOrder(system);
  expect(orders.map((order) => system.smtp.mailsFor(confirmationId(order)).length)).toEqual(Array(7).fill(1));
  expect((await system.notification(confirmationId(stillDead))).state).toBe('dead');
  await system.reaches((await resend('after')).body.id, 'sent');
  expect(system.smtp.mailsFor(`${confirmationId(sent)}~2`)).toHaveLength(1);
});
