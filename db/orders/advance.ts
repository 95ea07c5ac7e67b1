import { eq, sql } from 'drizzle-orm';
import type { OrderEvent } from '../../domain/event.ts';
import { notificationId } from '../../domain/id.ts';
import type { Cancellation, Shipment } from '../../domain/order.ts';
import { Refusal } from '../../domain/refusal.ts';
import { recordOf } from '../notifications/record.ts';
import { storeEvents } from '../notifications/store.ts';
import { addToOutbox } from '../outbox/add.ts';
import type { Database } from '../pool.ts';
import { orders } from '../schema.ts';
import { readOrder, type StoredOrder } from './get.ts';

export type Step =
  { type: 'order.shipped'; shipment: Shipment } | { type: 'order.cancelled'; cancellation: Cancellation };

/** Ships or cancels an order. `queued` is the id of the mail that this call caused, if it caused one. */
export function advanceOrder(db: Database, id: string, step: Step): Promise<{ stored: StoredOrder; queued?: string }> {
  return db.transaction(async (orm) => {
    const [lock] = await orm
      .select({ erasedAt: orders.erasedAt, now: sql`clock_timestamp()`.mapWith(orders.erasedAt) })
      .from(orders)
      .where(eq(orders.id, id))
      .for('update');
    const stored = await readOrder(orm, id);
    if (!lock || lock.erasedAt) return { stored };
    if (!stored.order)
      throw new Refusal('wrong_state', 'This order is past RETENTION, and its customer is no longer known.');

    const event = { version: 1, occurredAt: lock.now.toISOString(), ...step, order: stored.order } as OrderEvent;
    const record = recordOf(notificationId(event), event);
    const outcome = (await storeEvents(orm, [record], { noteDifferences: false })).get(record.id);
    // An order is cancelled once, whatever reason a second request gives.
    if (outcome === 'repeated' || (outcome === 'different' && step.type === 'order.cancelled')) return { stored };
    if (stored.status === 'cancelled')
      throw new Refusal('wrong_state', 'The order is cancelled, so it cannot be shipped.');
    if (outcome === 'different') {
      throw new Refusal(
        'unprocessable',
        'This parcel was already shipped with other content. Give each parcel its own id.',
      );
    }
    if (outcome === 'queued') await addToOutbox(orm, [record.id]);
    return { stored: await readOrder(orm, id), queued: outcome === 'queued' ? record.id : undefined };
  });
}
