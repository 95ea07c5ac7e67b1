import type { EventType } from '../../domain/event.ts';
import type { Database } from '../pool.ts';

/** A row that a relay took is due again after this long, in case that relay dies. */
export const LEASE_MS = 10_000;
const MAX_BYTES = 8 * 1024 * 1024;

export type OutboxEntry = { outboxId: string; id: string; type: EventType; event: string };

// A row whose notification no longer waits is dropped. Whoever queues it again writes a new one.
const takeDue = {
  name: 'take due',
  text: `
    with due as (
      select id, notification_id from outbox where due_at <= now()::timestamptz(3)
      order by due_at limit $1 for update skip locked),
    loaded as (
      select due.id as outbox_id, n.id, n.type, n.event,
        sum(coalesce(octet_length(n.event), 0)) over (rows between unbounded preceding and 1 preceding) as bytes_before
      from due
      left join unsent u on u.id = due.notification_id and u.state in ('queued', 'retrying')
      left join notifications n on n.id = u.id),
    dropped as (delete from outbox o using loaded where o.id = loaded.outbox_id and loaded.event is null),
    taken as (
      update outbox o set due_at = now() + interval '${LEASE_MS} ms' from loaded
      where o.id = loaded.outbox_id and loaded.event is not null and coalesce(bytes_before, 0) < ${MAX_BYTES}
      returning o.id as "outboxId", loaded.id, loaded.type, loaded.event)
    select taken.* from (select from due limit 1) any_due left join taken on true`,
};

/** Leases up to `limit` due rows. `undefined` means that none was due. */
export async function takeDueEntries(db: Database, limit: number): Promise<OutboxEntry[] | undefined> {
  const rows = await db.prepared<OutboxEntry>(takeDue, [limit]);
  return rows.length > 0 ? rows.filter((row) => row.id !== null) : undefined;
}
