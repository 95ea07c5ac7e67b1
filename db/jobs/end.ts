import { eq } from 'drizzle-orm';
import { Refusal } from '../../domain/refusal.ts';
import { addAudit } from '../audit/add.ts';
import type { Database, Orm } from '../pool.ts';
import { jobItems, jobs } from '../schema.ts';
import { now } from '../sql.ts';
import { type Job, readJob } from './get.ts';

/** The caller holds the job's lock. */
export async function endJob(orm: Orm, id: string, state: 'done' | 'cancelled'): Promise<Job> {
  await orm.update(jobs).set({ state, finishedAt: now, note: null }).where(eq(jobs.id, id));
  await orm.delete(jobItems).where(eq(jobItems.jobId, id));
  return readJob(orm, id);
}

/** Waits for the batch in progress, so the answer's `done` is final. */
export function cancelJob(db: Database, id: string, by: string): Promise<Job> {
  return db.transaction(async (orm) => {
    const job = await readJob(orm, id, { lock: true });
    if (job.state === 'cancelled') return job;
    if (job.state === 'done')
      throw new Refusal('wrong_state', 'This job is done; only a running one can be cancelled.');
    await addAudit(orm, { actor: by, action: 'cancel-job', target: job.id, detail: { done: job.done } });
    return endJob(orm, id, 'cancelled');
  });
}
