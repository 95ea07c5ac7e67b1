import { expect, test } from 'vitest';
import { runChaos } from './chaos/run.ts';

test('a short run of random faults leaves every customer with one mail or on the work list', {
  timeout: 400_000,
}, async () => {
  const { figures, violations } = await runChaos({
    seed: '1',
    mode: 'all',
    orders: 1_000,
    faults: 14,
    perSecond: 50,
    brief: true,
  });
  expect(Object.entries(violations).filter(([, found]) => found.length > 0)).toEqual([]);
  expect(figures.sent).toBeGreaterThan(900);
});
