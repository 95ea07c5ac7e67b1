import { count, min, sql, sum } from 'drizzle-orm';
import { type Reason, reasons, type State, states } from '../../domain/states.ts';
import type { Database } from '../pool.ts';
import { tallies, unsent } from '../schema.ts';

export type Counts = { counts: Record<State, number>; reasons: Record<Reason, number>; oldestQueuedAt: Date | null };

export function countNotifications(db: Database): Promise<Counts> {
  return db.query(async (orm) => {
    const groups = await orm
      .select({ state: unsent.state, reason: unsent.reason, count: count(), oldest: min(unsent.dueAt) })
      .from(unsent)
      .groupBy(unsent.state, unsent.reason);
    const [total] = await orm
      .select({ sent: sum(tallies.sent), now: sql`now()::timestamptz(3)`.mapWith(tallies.minute) })
      .from(tallies);
    const result: Counts = { counts: zeros(states), reasons: zeros(reasons), oldestQueuedAt: null };
    result.counts.sent = Number(total?.sent ?? 0);
    for (const group of groups) {
      result.counts[group.state] += group.count;
      if (group.reason) result.reasons[group.reason] += group.count;
    }
    // A retry waits only from when it is due.
    const waitingSince = groups
      .filter(({ state }) => state === 'queued' || state === 'retrying')
      .flatMap(({ oldest }) => (oldest && total && oldest <= total.now ? oldest.getTime() : []));
    if (waitingSince.length > 0) result.oldestQueuedAt = new Date(Math.min(...waitingSince));
    return result;
  });
}

function zeros<Key extends string>(keys: readonly Key[]): Record<Key, number> {
  return Object.fromEntries(keys.map((key) => [key, 0])) as Record<Key, number>;
}
