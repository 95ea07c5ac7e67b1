import { eq, sql } from 'drizzle-orm';
import { causeGroup } from '../../domain/cause.ts';
import type { EventType } from '../../domain/event.ts';
import { fingerprint } from '../../domain/json.ts';
import { lockOrders, type OrderLock } from '../orders/lock.ts';
import { type Orm, runPrepared } from '../pool.ts';
import { history, notifications, unsent } from '../schema.ts';
import { anyOf, columnsOf, now } from '../sql.ts';
import { addressed, digestOf, type EventRecord } from './record.ts';

/** A message that holds no valid event, with what could be read of it. */
export type InvalidRecord = {
  id: string;
  raw: Buffer;
  error: string;
  orderId?: string;
  type?: EventType;
  recipient?: string;
};

/** `repeated` and `different` mean that the id was known, with the same request or with another. */
export type Stored = 'queued' | 'withheld' | 'repeated' | 'different';

type Known = { id: string; event: string | null; fingerprint: string | null; raw: Buffer | null; open: boolean | null };

/** The parameters `$1` to `$10` of a statement that reads `INCOMING`. */
export function incomingColumns(records: EventRecord[]): unknown[] {
  return [
    ...columnsOf(records, 'id', 'orderId', 'type', 'reference', 'recipient', 'recipientKey', 'fingerprint'),
    // An array would have every quote escaped and unescaped. JSON text has no line break of its own.
    records.map((record) => record.event).join('\n'),
    ...columnsOf(records, 'digest', 'occurredAt'),
  ];
}

export const INCOMING = `
  unnest($1::text[], $2::text[], $3::text[], $4::text[], $5::text[], $6::text[], $7::text[],
         string_to_array($8::text collate "C", E'\\n'), $9::text[], $10::timestamptz[])
  with ordinality i(id, order_id, type, reference, recipient, recipient_key, fingerprint, event, digest, occurred_at, n)`;

/** Common table expressions that store the rows of `fresh`. `queued` has the ids that are to be sent. */
export const STORE_FRESH = `
  stored as (
    insert into notifications (id, order_id, type, reference, recipient, recipient_key, fingerprint, event)
    select id, order_id, type, reference, recipient, recipient_key, fingerprint, event from fresh),
  queued as (
    insert into unsent (id, digest, occurred_at)
    select id, digest, occurred_at from fresh
    where (select true from processed_ids p where p.id = fresh.id) is null
    returning id)`;

const insertValid = {
  name: 'store events',
  text: `with fresh as (select * from ${INCOMING}), ${STORE_FRESH} select id from queued`,
};

/**
 * Stores the first valid event of each id, and lists a message that has none. The caller becomes the owner of those
 * that come back as `queued`. With `noteDifferences`, another event under a known id goes into its history.
 */
export async function storeEvents(
  orm: Orm,
  records: (EventRecord | InvalidRecord)[],
  { noteDifferences }: { noteDifferences: boolean },
): Promise<Map<string, Stored>> {
  const locks = await lockOrders(
    orm,
    records.flatMap((record) => record.orderId ?? []),
  );
  const known = await findKnown(
    orm,
    records.map((record) => record.id),
  );
  const outcomes = new Map<string, Stored>();
  const fresh: EventRecord[] = [];

  for (const record of records) {
    const lock = locks.get(record.orderId ?? '');
    const before = known.get(record.id);
    let outcome: Stored = 'withheld';
    if (before && 'event' in record && before.fingerprint === null && before.open) {
      await replaceInvalid(orm, corrected(record, lock));
      outcome = 'queued';
    } else if (before) {
      if (noteDifferences) await noteIfDifferent(orm, record, before);
      outcome = 'event' in record && before.fingerprint === record.fingerprint ? 'repeated' : 'different';
    } else if (lock?.erased) await keepOnlyId(orm, record);
    else if ('event' in record) fresh.push(corrected(record, lock));
    else await listInvalid(orm, record);
    outcomes.set(record.id, outcome);
  }

  const queued = fresh.length > 0 ? await runPrepared<{ id: string }>(orm, insertValid, incomingColumns(fresh)) : [];
  for (const { id } of queued) outcomes.set(id, 'queued');
  return outcomes;
}

async function findKnown(orm: Orm, ids: string[]): Promise<Map<string, Known>> {
  const { id, event, fingerprint, raw } = notifications;
  const rows = await orm
    .select({ id, event, fingerprint, raw, open: sql<boolean | null>`not ${unsent.erased}` })
    .from(notifications)
    .leftJoin(unsent, eq(unsent.id, id))
    .where(anyOf(id, ids));
  return new Map(rows.map((row) => [row.id, row]));
}

function corrected(record: EventRecord, lock: OrderLock | undefined): EventRecord {
  return lock?.correctedEmail ? { ...record, ...addressed(lock.correctedEmail) } : record;
}

async function replaceInvalid(orm: Orm, record: EventRecord): Promise<void> {
  await rewriteEvent(orm, record);
  await orm
    .update(unsent)
    .set({ state: 'queued', reason: null, causeGroup: null, lastError: null, dueAt: now })
    .where(eq(unsent.id, record.id));
  await orm.insert(history).values({ notificationId: record.id, action: 'queued', detail: 'A valid event arrived.' });
}

/** Makes `record` what its notification sends. A mail rendered from the old event can no longer be claimed. */
export async function rewriteEvent(orm: Orm, { id, digest, occurredAt, ...content }: EventRecord): Promise<void> {
  await orm
    .update(unsent)
    .set({ digest, occurredAt: new Date(occurredAt), revision: sql`${unsent.revision} + 1` })
    .where(eq(unsent.id, id));
  await orm.update(notifications).set(content).where(eq(notifications.id, id));
}

async function noteIfDifferent(orm: Orm, record: EventRecord | InvalidRecord, before: Known): Promise<void> {
  // With neither, the personal data was removed, and must not come back.
  if (before.event === null && before.raw === null) return;
  const note =
    'event' in record
      ? { event: record.event, fingerprint: timeless(record.event) }
      : { raw: record.raw, detail: record.error, fingerprint: digestOf(record.raw) };
  const same =
    'event' in record ? before.event && timeless(before.event) === note.fingerprint : before.raw?.equals(record.raw);
  if (same) return;
  await orm
    .insert(history)
    .values({ notificationId: record.id, action: 'different_event', ...note })
    .onConflictDoNothing();
}

/** A producer that repeats an event often stamps it anew. */
function timeless(event: string): string {
  return fingerprint({ ...JSON.parse(event), occurredAt: '' });
}

async function keepOnlyId(orm: Orm, record: EventRecord | InvalidRecord): Promise<void> {
  const { id, orderId, type } = record;
  await orm
    .insert(notifications)
    .values({ id, orderId, type, fingerprint: 'event' in record ? record.fingerprint : null });
  await orm.insert(unsent).values({ id, state: 'discarded', erased: true });
}

async function listInvalid(orm: Orm, { id, orderId, type, recipient, raw, error }: InvalidRecord): Promise<void> {
  // No order's lock covers an `invalid:` id, so another worker may be listing the same bytes.
  const inserted = await orm
    .insert(notifications)
    .values({ id, orderId, type, raw, ...(recipient && addressed(recipient)) })
    .onConflictDoNothing()
    .returning({ id: notifications.id });
  if (inserted.length === 0) return;
  const reason = 'invalid_message';
  await orm
    .insert(unsent)
    .values({ id, state: 'dead', reason, lastError: error, causeGroup: causeGroup(reason, error) });
  await orm.insert(history).values({ notificationId: id, action: 'dead', detail: error });
}
