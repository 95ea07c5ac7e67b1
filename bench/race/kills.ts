import { setTimeout as sleep } from 'node:timers/promises';
import { numbersOf, type Range, sampleOrder } from '../parts/orders.ts';
import { PROVIDER_DELAY_MS, placeOrders, type System } from '../parts/system.ts';

export const KILLS = 5;

/** How long a worker may find nothing to send, as when all that is left is locked, before the test moves on. */
const PATIENCE_MS = 3000;

export type Damage = { duplicates: number; unsent: number; listed?: number; unsentAndUnlisted?: number };

/** Kills the worker each time it has sent another eighth of the orders, and leaves a last one running. */
export async function strike(system: System, count: number): Promise<Range> {
  const { sink } = system;
  sink.delayMs = PROVIDER_DELAY_MS;
  const orders = await placeOrders(system, count);
  for (let kill = 0; kill < KILLS; kill++) {
    const next = sink.mails + Math.ceil(count / 8);
    const worker = await system.startWorker();
    await sink.reachOrTimeOut(next, PATIENCE_MS);
    // The kills fall at different points of the provider's delay, not always just after a dot.
    await sleep((PROVIDER_DELAY_MS * kill) / KILLS);
    await worker.stop('SIGKILL');
  }
  await system.startWorker();
  await sink.reachOrTimeOut(count, PATIENCE_MS);
  return orders;
}

export async function assess(system: System, orders: Range): Promise<Damage> {
  const listed = await system.listedOrders?.();
  const damage = system.sink.tally(orders);
  if (!listed) return damage;
  const unsent = numbersOf(orders).filter((number) => system.sink.copiesOf(number) === 0);
  const unsentAndUnlisted = unsent.filter((number) => !listed.includes(sampleOrder(number).id)).length;
  return { ...damage, listed: listed.length, unsentAndUnlisted };
}
