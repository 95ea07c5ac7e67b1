import { eq } from 'drizzle-orm';
import { Refusal } from '../../domain/refusal.ts';
import type { State } from '../../domain/states.ts';
import { lockOrders, type OrderLock } from '../orders/lock.ts';
import type { Orm } from '../pool.ts';
import { notifications, unsent } from '../schema.ts';

export type Locked = typeof notifications.$inferSelect & {
  state: State;
  revision: number;
  erased: boolean;
  order?: OrderLock;
};

/** Locks a notification, after its order, for an operator's action. Refuses one that is unknown or in another state. */
export async function lockNotification(
  orm: Orm,
  id: string,
  action: string,
  allowed: readonly State[],
): Promise<Locked> {
  const thisOne = eq(notifications.id, id);
  const [known] = await orm.select({ orderId: notifications.orderId }).from(notifications).where(thisOne);
  if (!known) throw notFound();
  const order = known.orderId === null ? undefined : (await lockOrders(orm, [known.orderId])).get(known.orderId);
  const [row] = await orm.select().from(unsent).where(eq(unsent.id, id)).for('update');
  const state = row?.state ?? 'sent';
  if (!allowed.includes(state)) {
    throw new Refusal(
      'wrong_state',
      `This notification is ${state}; ${action} takes one that is ${allowed.join(', ')}.`,
    );
  }
  const [content] = await orm.select().from(notifications).where(thisOne);
  if (!content) throw notFound();
  return { ...content, state, revision: row?.revision ?? 0, erased: row?.erased ?? false, order };
}

export function notFound(): Refusal {
  return new Refusal('not_found', 'There is no notification with this id.');
}
