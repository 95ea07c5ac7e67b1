import type { Database } from '../pool.ts';
import { outbox } from '../schema.ts';
import { anyOf, now } from '../sql.ts';

const remove = { name: 'mark published', text: 'delete from outbox where id = any($1::bigint[])' };

export async function markPublished(db: Database, outboxIds: string[]): Promise<void> {
  await db.prepared(remove, [outboxIds]);
}

/** Ends the lease of rows that the broker did not take. */
export async function markUnpublished(db: Database, outboxIds: string[]): Promise<void> {
  await db.query((orm) => orm.update(outbox).set({ dueAt: now }).where(anyOf(outbox.id, outboxIds)));
}
