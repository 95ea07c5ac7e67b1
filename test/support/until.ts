import { setTimeout as sleep } from 'node:timers/promises';

type Truthy<T> = Exclude<T, false | 0 | '' | null | undefined>;

/** Polls until the condition gives something truthy, and returns that. A condition that throws is not met yet. */
export async function until<T>(
  condition: () => T | Promise<T>,
  { timeout = 60_000, interval = 50, what = String(condition) } = {},
): Promise<Truthy<T>> {
  const failure = new Error(`Waited ${timeout} ms in vain for: ${what}`);
  const deadline = Date.now() + timeout;
  for (;;) {
    try {
      const value = await condition();
      if (value) return value as Truthy<T>;
    } catch (error) {
      failure.cause = error;
    }
    if (Date.now() > deadline) throw failure;
    await sleep(interval);
  }
}
