import { randomUUID } from 'node:crypto';
import { sql } from 'drizzle-orm';
import { addAudit } from '../audit/add.ts';
import type { Filter } from '../notifications/filter.ts';
import { applyAction, type Deed } from '../notifications/transitions.ts';
import type { Database, Orm } from '../pool.ts';
import { jobItems, jobs, processedIds, unsent } from '../schema.ts';
import { endJob } from './end.ts';
import { type Job, readJob } from './get.ts';
import { type BulkRequest, type Selection, select, takingOrder } from './selection.ts';

export type JobRequest = BulkRequest & Deed & { perSecond: number };

/** Notes what matches now, each at its present revision. That is all that the job will ever touch. */
export function startJob(db: Database, request: JobRequest): Promise<Job> {
  const { action, filter, by, note, perSecond } = request;
  return db.transaction(async (orm) => {
    const id = randomUUID();
    const selection = await select(orm, request);
    const { skipped, reconciles } = selection;
    const matched = await (reconciles ? reconcile(orm, selection, request) : noteItems(orm, id, selection, request));
    const done = reconciles ? matched : 0;
    await orm.insert(jobs).values({ id, action, by, note, perSecond, matched, skipped, done, named: !!filter.ids });
    const detail = { matched, skipped, filter: withoutPersonalData(filter) };
    await addAudit(orm, { actor: by, action: `bulk-${action}`, target: id, detail });
    return done === matched ? endJob(orm, id, 'done') : readJob(orm, id);
  });
}

async function noteItems(orm: Orm, jobId: string, { takes }: Selection, { limit }: JobRequest): Promise<number> {
  const { rowCount } = await orm.execute(sql`
    insert into ${jobItems} (job_id, position, id, revision)
    select ${jobId}, row_number() over (order by ${takingOrder}), ${unsent.id}, ${unsent.revision}
    from ${unsent} where ${takes} order by ${takingOrder} limit ${limit ?? null}`);
  return rowCount ?? 0;
}

/** Unpaced: if sending were resumed while this was half done, the other half would be mailed again. */
async function reconcile(orm: Orm, { takes, eligible, unknownIds }: Selection, request: JobRequest): Promise<number> {
  const { limit = eligible + unknownIds.length } = request;
  const targets = await orm
    .select({ id: unsent.id, revision: unsent.revision })
    .from(unsent)
    .where(takes)
    .orderBy(takingOrder)
    .limit(limit)
    .for('update');
  const marked = await applyAction(orm, 'mark-sent', targets, request);
  const recorded = unknownIds.slice(0, limit - marked.length);
  await orm.execute(
    sql`insert into ${processedIds} select unnest(${sql.param(recorded)}::text[]) on conflict do nothing`,
  );
  return marked.length + recorded.length;
}

function withoutPersonalData({ recipient, reference, ids, ...rest }: Filter): Record<string, unknown> {
  return { ...rest, recipient: recipient && '(not kept)', reference: reference && '(not kept)', ids: ids?.length };
}
