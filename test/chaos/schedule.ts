import { setTimeout as sleep } from 'node:timers/promises';
import { until } from '../support/until.ts';
import type { Fault } from './faults.ts';
import { seeded } from './random.ts';
import type { World } from './world.ts';

export interface Plan {
  seed: string;
  kinds: Fault[];
  count: number;
  /** The faults are spread over this many mails. Struck as fast as they can be, they would let hardly any through. */
  mails: number;
  /** The share of faults that last long enough for heartbeats and leases to run out. */
  longShare: number;
}

/** Strikes the planned faults, some on top of each other. Returns how often each kind struck, and hit mail in flight. */
export async function strikeAll(
  world: World,
  { seed, kinds, count, mails, longShare }: Plan,
  report: (line: string) => void,
) {
  const random = seeded(`${seed} faults`);
  const tally = new Map(kinds.map(({ name }) => [name, { struck: 0, inFlight: 0 }]));
  const busy = new Map<string, Promise<unknown>>();
  let deck: Fault[] = [];

  for (let number = 1; number <= count; number++) {
    // Dealt from a shuffled deck, so that even a short run has every kind.
    if (deck.length === 0) deck = random.shuffle(kinds);
    const { name, target, strike } = deck.pop() as Fault;
    const counts = tally.get(name) as { struck: number; inFlight: number };
    const index = target === 'worker' ? random.between(0, 2) : target === 'api' ? random.between(0, 1) : 0;
    const ms = random.next() < longShare ? random.between(17_000, 22_000) : random.between(200, 2_500);
    const pilesOn = random.next() < 0.3 && counts.struck > 0;
    await sleep(random.between(100, 700));
    await busy.get(`${target} ${index}`);
    const due = ((number - 1) / count) * mails;
    if (!pilesOn)
      await until(() => world.accepted.size >= due, { timeout: 300_000, interval: 50, what: `mail ${due}` });

    const inFlight = () => (target === 'worker' ? world.inFlight[index] : Math.max(...world.inFlight)) > 0;
    await new Promise<void>((struck, failed) => {
      const aim = async () => {
        if (!pilesOn)
          await until(inFlight, { timeout: 120_000, interval: 5, what: `mail to flow again before "${name}"` });
        counts.struck++;
        counts.inFlight += Number(inFlight());
        report(`fault ${number}: ${name}`);
        struck();
      };
      const striking = strike(world, { index, ms, aim });
      striking.catch(failed);
      busy.set(`${target} ${index}`, striking);
    });
  }
  await Promise.all(busy.values());
  return tally;
}
