import { eq, gt, lt, type SQL } from 'drizzle-orm';
import type { Database } from '../pool.ts';
import { type WorkerReport, workers } from '../schema.ts';
import { inMs } from '../sql.ts';

/** A worker that has not been heard for this long is taken for dead. */
export const SILENCE_MS = 15_000;

const LATE_MS = 3_000;

export const alive: SQL = gt(workers.seenAt, inMs(-SILENCE_MS));

const beat = {
  name: 'heartbeat',
  text: `
    insert into workers (id, report) values ($1, $2)
    on conflict (id) do update set seen_at = now(), report = excluded.report
    returning exists (select from control where id and paused) as paused`,
};

export async function heartbeat(db: Database, workerId: string, report: WorkerReport): Promise<{ paused: boolean }> {
  const [row] = await db.prepared<{ paused: boolean }>(beat, [workerId, report]);
  return { paused: row?.paused === true };
}

/**
 * Rewrites the row of each worker that is late. A Postgres that answers reads may still commit nothing, as when its
 * synchronous standby is away. This then hangs or fails just as their heartbeats do.
 */
export async function proveHeartbeatsPossible(db: Database): Promise<void> {
  await db.query((orm) =>
    orm
      .update(workers)
      .set({ seenAt: workers.seenAt })
      .where(lt(workers.seenAt, inMs(-LATE_MS))),
  );
}

/** For a worker that leaves with everything recorded. */
export async function signOff(db: Database, workerId: string): Promise<void> {
  await db.query((orm) => orm.delete(workers).where(eq(workers.id, workerId)));
}
