import { eq } from 'drizzle-orm';
import type { OrderEvent } from '../../domain/event.ts';
import { notificationId, originalId } from '../../domain/id.ts';
import { Refusal } from '../../domain/refusal.ts';
import { type Correction, repairEvent } from '../../domain/repair.ts';
import { actionStates } from '../../domain/states.ts';
import { addAudit } from '../audit/add.ts';
import { correctAddress } from '../orders/correct-address.ts';
import { addToOutbox } from '../outbox/add.ts';
import type { Database, Orm } from '../pool.ts';
import { history, notifications, unsent } from '../schema.ts';
import { readNotification } from './get.ts';
import { type Locked, lockNotification } from './lock.ts';
import { addressed, recordOf } from './record.ts';
import { rewriteEvent, storeEvents } from './store.ts';
import { applyAction, type Target } from './transitions.ts';
import type { Notification } from './view.ts';

/** Queues one notification again, after correcting its address or its event if asked to. */
export function replayNotification(
  db: Database,
  id: string,
  correction: Correction,
  by: string,
): Promise<Notification> {
  return db.transaction(async (orm) => {
    const entry = await lockNotification(orm, id, 'replay', actionStates.replay);
    if (entry.erased)
      throw new Refusal('wrong_state', 'This notification is discarded for good: its data was removed.');
    const stored = entry.event === null ? undefined : (JSON.parse(entry.event) as OrderEvent);
    const firstSeenAt = stored ? new Date(stored.occurredAt) : entry.createdAt;
    const event = stored && correction.event === undefined ? stored : repairEvent(correction, entry.raw, firstSeenAt);

    const adopted = id.startsWith('invalid:');
    if (adopted) await adopt(orm, entry, event, by);
    else if (event !== stored) await correctEvent(orm, entry, event, by);

    // An address that was changed inside the event counts as a corrected address.
    const formerAddress = stored?.order.customer.email ?? event.order.customer.email;
    const email =
      correction.email ?? (event.order.customer.email === formerAddress ? undefined : event.order.customer.email);
    if (email) await correctAddress(orm, event.order.id, email, by);
    if (!adopted) await applyAction(orm, 'replay', await asItIsNow(orm, id), { by });

    await addAudit(orm, {
      actor: by,
      action: 'replay',
      target: id,
      detail: { email: !!email, event: event !== stored },
    });
    return readNotification(orm, adopted ? notificationId(event) : id);
  });
}

function asItIsNow(orm: Orm, id: string): Promise<Target[]> {
  return orm.select({ id: unsent.id, revision: unsent.revision }).from(unsent).where(eq(unsent.id, id));
}

async function correctEvent(orm: Orm, entry: Locked, event: OrderEvent, by: string): Promise<void> {
  const eventId = notificationId(event);
  if (eventId !== originalId(entry.id)) {
    throw new Refusal('unprocessable', `A correction keeps the id ${entry.id}, but this event's id is ${eventId}.`);
  }
  const record = recordOf(entry.id, event);
  await rewriteEvent(orm, {
    ...record,
    ...addressed(entry.order?.correctedEmail ?? (entry.event && entry.recipient) ?? record.recipient),
    // The shop may still repeat its original request.
    fingerprint: entry.fingerprint ?? record.fingerprint,
  });
  await orm.insert(history).values({ notificationId: entry.id, action: 'event_corrected', by, event: entry.event });
}

/** An entry that had no id gives way to its event's own notification. */
async function adopt(orm: Orm, entry: Locked, event: OrderEvent, by: string): Promise<void> {
  const record = recordOf(notificationId(event), event);
  const taken = (await orm.$count(notifications, eq(notifications.id, record.id))) > 0;
  if (taken || (await storeEvents(orm, [record], { noteDifferences: false })).get(record.id) !== 'queued') {
    throw new Refusal('wrong_state', `This event's notification, ${record.id}, exists already or may not be sent.`);
  }
  await addToOutbox(orm, [record.id]);
  // So that an erasure of the order finds the entry's bytes too.
  await orm.update(notifications).set({ orderId: record.orderId }).where(eq(notifications.id, entry.id));
  await applyAction(orm, 'discard', [entry], { by, note: `Repaired as ${record.id}.` });
  await orm
    .insert(history)
    .values({ notificationId: record.id, action: 'replayed', by, detail: `Repaired from ${entry.id}.` });
}
