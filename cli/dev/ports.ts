import { randomInt } from 'node:crypto';
import { createServer } from 'node:net';

export const LOOPBACK = '127.0.0.1';

function isFree(port: number): Promise<boolean> {
  return new Promise((resolve) => {
    const probe = createServer();
    probe.once('error', () => resolve(false));
    probe.listen(port, LOOPBACK, () => probe.close(() => resolve(true)));
  });
}

/**
 * The preferred port if it is free, else another. The others lie below the range that systems
 * give to outgoing connections, so none of those takes the port while its server restarts.
 */
export async function freePort(preferred?: number): Promise<number> {
  if (preferred && (await isFree(preferred))) return preferred;
  for (let tries = 0; tries < 100; tries++) {
    const port = randomInt(10_000, 32_000);
    if (await isFree(port)) return port;
  }
  throw new Error(`Cannot listen on ${LOOPBACK}.`);
}

/** The first of `count` free ports in a row, at `from` or a little above it; 0 if there are none. */
export async function freeRun(from: number, count: number): Promise<number> {
  for (let first = from; first < Math.min(from + 100, 65_537 - count); first += 10) {
    const free = await Promise.all(Array.from({ length: count }, (_, offset) => isFree(first + offset)));
    if (free.every(Boolean)) return first;
  }
  return 0;
}
