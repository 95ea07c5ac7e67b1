import { and, eq, sql } from 'drizzle-orm';
import { originalId, resendId } from '../../domain/id.ts';
import { fingerprint } from '../../domain/json.ts';
import { Refusal } from '../../domain/refusal.ts';
import { addAudit } from '../audit/add.ts';
import { correctAddress } from '../orders/correct-address.ts';
import { addToOutbox } from '../outbox/add.ts';
import type { Database, Orm } from '../pool.ts';
import { history, notifications, processedIds, resendKeys } from '../schema.ts';
import { ofOrder } from '../sql.ts';
import { readNotification } from './get.ts';
import { lockNotification } from './lock.ts';
import { addressed, recordOf } from './record.ts';
import { storeEvents } from './store.ts';
import type { Notification } from './view.ts';

export type Resend = { id: string; key: string; email?: string; by: string };

/** Queues a deliberate second copy of a sent mail under a new id, once for each key. */
export function resendNotification(
  db: Database,
  request: Resend,
): Promise<{ notification: Notification; repeated: boolean }> {
  const { id, key, email, by } = request;
  return db.transaction(async (orm) => {
    const original = await lockNotification(orm, id, 'resend', ['sent']);
    const thisKey = and(eq(resendKeys.notificationId, id), eq(resendKeys.key, key));
    const [earlier] = await orm.select().from(resendKeys).where(thisKey);
    const asked = fingerprint([key, email]);
    if (earlier) {
      if (earlier.fingerprint !== asked)
        throw new Refusal('unprocessable', 'This Idempotency-Key was already used with another address.');
      return { notification: await readNotification(orm, earlier.resendId), repeated: true };
    }
    if (original.event === null || original.orderId === null) {
      throw new Refusal('wrong_state', 'This notification is sent, but its content is no longer stored.');
    }

    if (email) await correctAddress(orm, original.orderId, email, by);
    const record = recordOf(await nextResendId(orm, original.orderId, id), JSON.parse(original.event));
    const copy = { ...record, ...addressed(original.recipient ?? record.recipient) };
    await storeEvents(orm, [copy], { noteDifferences: false });
    await addToOutbox(orm, [copy.id]);
    await orm.insert(resendKeys).values({ notificationId: id, key, resendId: copy.id, fingerprint: asked });
    await orm.insert(history).values({ notificationId: id, action: 'resent', by, detail: `As ${copy.id}.` });
    await addAudit(orm, { actor: by, action: 'resend', target: id, detail: { as: copy.id, email: !!email } });
    return { notification: await readNotification(orm, copy.id), repeated: false };
  });
}

async function nextResendId(orm: Orm, orderId: string, id: string): Promise<string> {
  const isResend = sql`starts_with(${notifications.id}, ${`${originalId(id)}~`})`;
  for (let n = (await orm.$count(notifications, and(ofOrder(orderId), isResend))) + 1; ; n++) {
    // After a restore, an id may be recorded as sent that has no notification.
    const next = resendId(id, n);
    const taken =
      (await orm.$count(processedIds, eq(processedIds.id, next))) +
      (await orm.$count(notifications, eq(notifications.id, next)));
    if (taken === 0) return next;
  }
}
