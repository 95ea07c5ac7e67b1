import { and, ne, sql } from 'drizzle-orm';
import { orderPrefix } from '../../domain/id.ts';
import type { UnsentState } from '../../domain/states.ts';
import { type Orm, runPrepared } from '../pool.ts';
import { history, notifications, outbox, receipts, unsent } from '../schema.ts';
import { anyOf, underPrefix } from '../sql.ts';

const ofOrders = {
  name: '',
  text: `
    select n.id from unnest($1::text[]) prefix,
      lateral (select id from notifications where ${underPrefix('id', 'prefix')} offset 0) n`,
};

/** The ids of these orders' notifications. */
export async function idsOfOrders(orm: Orm, orderIds: string[]): Promise<string[]> {
  return (await runPrepared<{ id: string }>(orm, ofOrders, [orderIds.map(orderPrefix)])).map(({ id }) => id);
}

/** Keeps workers and bulk jobs off those of these notifications that are not sent, and says what state they are in. */
export function lockUnsent(orm: Orm, ids: string[]): Promise<{ id: string; state: UnsentState }[]> {
  return orm
    .select({ id: unsent.id, state: unsent.state })
    .from(unsent)
    .where(anyOf(unsent.id, ids))
    .orderBy(unsent.id)
    .for('update');
}

/**
 * Removes everything about a customer from these notifications, and discards the unsent ones for good. Ids, times and
 * fingerprints stay. The caller holds the locks of their orders and of `lockUnsent`, so no receipt is still to come
 * but that of a mail in flight, which is written without personal data.
 */
export async function scrub(orm: Orm, ids: string[]): Promise<void> {
  const theirs = anyOf(unsent.id, ids);
  await orm.update(unsent).set({ erased: true, digest: null, subject: null, lastError: null }).where(theirs);
  // A mail in flight keeps its claim: its worker's report decides between sent and discarded.
  const { rowCount: discarded } = await orm
    .update(unsent)
    .set({
      state: 'discarded',
      revision: sql`${unsent.revision} + 1`,
      claimToken: null,
      reason: null,
      causeGroup: null,
    })
    .where(and(theirs, ne(unsent.state, 'sending')));
  if (discarded) await orm.delete(outbox).where(anyOf(outbox.notificationId, ids));
  await orm.update(receipts).set({ recipient: null, subject: null, smtpResponse: null }).where(anyOf(receipts.id, ids));
  await orm
    .update(history)
    .set({ detail: null, address: null, event: null, raw: null })
    .where(anyOf(history.notificationId, ids));
  await orm
    .update(notifications)
    .set({ reference: null, recipient: null, recipientKey: null, event: null, raw: null })
    .where(anyOf(notifications.id, ids));
}
