import { request } from 'node:http';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { anOrder } from '../support/orders.ts';
import { KEYS } from '../support/system.ts';
import { startSharedSystem } from '../support/test.ts';
import { until } from '../support/until.ts';
import { sentOnce } from './checks.ts';

const MIB = 1024 * 1024;

let system;
beforeAll(async () => {
  system = await startSharedSystem({ services: ['api'] });
});
afterAll(() => system.stop());

const answered = (status: number) =>
  until(async () => {
    const answer = await system.api.post('/v1/orders', anOrder());
    return answer.status === status && answer;
  });

/** Requests that send `bytes` of their body and then stall. */
function stalledUploads(count: number, bytes: number, headers = {}) {
  const statuses: unknown[] = [];
  const uploads = Array.from({ length: count }, () => {
    const options = { method: 'POST', agent: false, headers: { authorization: `Bearer ${KEYS.order}`, ...headers } };
    const upload = request(`${system.api.url}/v1/orders`, options, (response) => statuses.push(response.statusCode));
    upload.on('error', () => statuses.push('closed')).write(Buffer.alloc(bytes, ' '));
    return upload;
  });
  return { statuses, hangUp: () => uploads.map((upload) => upload.destroy()) };
}

test('past its load the API answers 503, until the clients that hold it hang up', async () => {
  // A share that was not given back would add up over the rounds.
  for (let round = 0; round < 3; round++) {
    const { hangUp } = stalledUploads(24, 10, { 'content-length': MIB });
    expect((await answered(503)).headers.get('retry-after')).toBe('1');
    expect((await system.api.get('/health/ready')).status).toBe(200);
    hangUp();
    await answered(201);
  }
});

test('bodies that do not announce their size count as they arrive', async () => {
  const { statuses, hangUp } = stalledUploads(40, MIB - 1);
  await until(() => statuses.length >= 40 - 24);
  expect(statuses.filter((status) => status !== 503 && status !== 'closed')).toEqual([]);
  hangUp();
  await answered(201);
  expect(system.services[0].logs.filter(({ level }) => level === 'error')).toEqual([]);
});

test('an order of many small objects with numbers for keys fits in a small heap', async ({ onTestFinished }) => {
  const own = await startSharedSystem({ services: [] });
  onTestFinished(own.stop);
  await own.start('serve', {}, { nodeArgs: ['--max-old-space-size=256'] });
  const rows = [...Array(90_000).fill({ 999: 1 }), '\0'];
  await sentOnce(own, await own.placeOrder({ metadata: { rows } }));
});
