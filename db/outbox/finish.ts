import type { Database } from '../pool.ts';

const remove = { name: 'mark published', text: 'delete from outbox where id = any($1::bigint[])' };

// A message over the broker's size limit closes the channel on all behind it, so the larger one is, the longer it waits.
const release = {
  name: 'mark unpublished',
  text: `
    update outbox o set due_at = now() + coalesce(octet_length(n.event), 0) * interval '10 microseconds'
    from notifications n where o.id = any($1::bigint[]) and n.id = o.notification_id`,
};

export async function markPublished(db: Database, outboxIds: string[]): Promise<void> {
  await db.prepared(remove, [outboxIds]);
}

/** Ends the lease of rows that the broker did not take. */
export async function markUnpublished(db: Database, outboxIds: string[]): Promise<void> {
  await db.prepared(release, [outboxIds]);
}
