import { eq } from 'drizzle-orm';
import { Refusal } from '../../domain/refusal.ts';
import { newestFirst, olderThan, type Page, type PageRequest, pageOf } from '../page.ts';
import type { Database, Orm } from '../pool.ts';
import { jobs } from '../schema.ts';

const { id, action, state, by, matched, skipped, done, passedBy, perSecond, createdAt, finishedAt } = jobs;
const shown = { id, action, state, by, matched, skipped, done, passedBy, perSecond, createdAt, finishedAt };

export type Job = Pick<typeof jobs.$inferSelect, keyof typeof shown>;

export const JOB_ID = /^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$/i;

export async function readJob(orm: Orm, jobId: string, { lock = false } = {}): Promise<Job> {
  const query = orm.select(shown).from(jobs).where(eq(id, jobId));
  const [job] = JOB_ID.test(jobId) ? await (lock ? query.for('update') : query) : [];
  if (!job) throw new Refusal('not_found', 'There is no job with this id.');
  return job;
}

export function getJob(db: Database, jobId: string): Promise<Job> {
  return db.query((orm) => readJob(orm, jobId));
}

export async function listJobs(db: Database, { limit, cursor }: PageRequest): Promise<Page<Job>> {
  const rows = await db.query((orm) =>
    orm
      .select(shown)
      .from(jobs)
      .where(olderThan(jobs, cursor))
      .orderBy(newestFirst(jobs))
      .limit(limit + 1),
  );
  return pageOf(rows, limit);
}
