import { lte, min, sql } from 'drizzle-orm';
import { readPaused } from '../control/pause.ts';
import type { Database } from '../pool.ts';
import { jobs, outbox, workers } from '../schema.ts';
import { now } from '../sql.ts';
import { alive } from '../workers/heartbeat.ts';
import { type Counts, countNotifications } from './count.ts';

export type Vitals = Omit<Counts, 'oldestQueuedAt'> & {
  oldestWaitingSeconds: number;
  outboxLagSeconds: number;
  workers: number;
  runningJobs: number;
  paused: boolean;
};

/** What the operator service's metrics show. Ages go by the database's clock. */
export async function readVitals(db: Database): Promise<Vitals> {
  const { oldestQueuedAt, ...counts } = await countNotifications(db);
  return db.query(async (orm) => {
    const [times] = await orm
      .select({ due: min(outbox.dueAt), now: sql`now()`.mapWith(outbox.dueAt) })
      .from(outbox)
      .where(lte(outbox.dueAt, now));
    const ageOf = (time?: Date | null): number =>
      time && times ? Math.max(0, times.now.getTime() - time.getTime()) / 1000 : 0;
    return {
      ...counts,
      oldestWaitingSeconds: ageOf(oldestQueuedAt),
      outboxLagSeconds: ageOf(times?.due),
      workers: await orm.$count(workers, alive),
      runningJobs: await orm.$count(jobs, sql`${jobs.state} = 'running'`),
      paused: await readPaused(orm),
    };
  });
}
