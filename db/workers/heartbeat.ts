import { eq, gt, type SQL } from 'drizzle-orm';
import type { Database } from '../pool.ts';
import { type WorkerReport, workers } from '../schema.ts';
import { inMs } from '../sql.ts';

/** A worker that has not been heard for this long is taken for dead. */
export const SILENCE_MS = 15_000;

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

/** For a worker that leaves with everything recorded. */
export async function signOff(db: Database, workerId: string): Promise<void> {
  await db.query((orm) => orm.delete(workers).where(eq(workers.id, workerId)));
}
