import { test } from './support/test.ts';
import { until } from './support/until.ts';

test.concurrent('migrations that start at the same moment all succeed, and are applied once', async ({
  startSystem,
  expect,
}) => {
  const system = await startSystem({ services: ['api'], migrated: false, ready: false });
  await until(async () => (await system.api.get('/health/ready')).text.includes('bookstore migrate'));
  const early = await system.api.get('/v1/orders/1');
  expect([early.status, early.headers.get('retry-after')]).toEqual([503, '1']);

  const runs = await Promise.all([1, 2, 3].map(() => system.cli(['migrate'])));
  expect(runs.map((run) => run.code)).toEqual([0, 0, 0]);
  const applied = await system.sql('select count(*)::int from drizzle.__drizzle_migrations group by hash');
  expect(applied).toEqual([{ count: 1 }]);
  await until(async () => (await system.api.get('/health/ready')).status === 200);
  await system.placeOrder();
});

test.concurrent('a bad setting stops the process with its name, and without its value', async ({
  startSystem,
  expect,
}) => {
  const system = await startSystem({ services: [] });
  for (const [command, name, value] of [
    ['api', 'ORDER_API_KEYS', 'short-secret'],
    ['api', 'DATABASE_URL', 'postgres://shop:se/cret@127.0.0.1/shop'],
    ['operator', 'OPERATOR_API_KEYS', 'a-secret-key-without-any-name-before-it'],
    ['worker', 'RETRY_SCHEDULE', '10s,77'],
    ['worker', 'SMTP_CONNECTIONS', 'many'],
    ['serve', 'MAIL_FROM', undefined],
  ]) {
    const run = await system.cli([command], { [name]: value });
    expect(run.code).toBe(1);
    expect(run.stderr).toMatch(new RegExp(`^${name} `));
    expect(run.stderr).not.toContain(value);
  }
});
