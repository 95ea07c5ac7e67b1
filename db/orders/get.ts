import { eq, sql } from 'drizzle-orm';
import type { EventType, OrderEvent } from '../../domain/event.ts';
import type { Order } from '../../domain/order.ts';
import { Refusal } from '../../domain/refusal.ts';
import type { State } from '../../domain/states.ts';
import { stateColumn } from '../notifications/view.ts';
import type { Database, Orm } from '../pool.ts';
import { notifications, unsent } from '../schema.ts';
import { ofOrder } from '../sql.ts';

export const orderStatuses = ['confirmed', 'shipped', 'cancelled'] as const;

export type StoredOrder = {
  id: string;
  status: (typeof orderStatuses)[number];
  createdAt: Date;
  notifications: { id: string; type: EventType; state: State }[];
  /** Absent once the order's personal data has been removed. */
  order?: Order;
};

export function getOrder(db: Database, id: string): Promise<StoredOrder> {
  return db.query((orm) => readOrder(orm, id));
}

/** An order is what its events say: the content of the confirmation, and the status of the furthest one. */
export async function readOrder(orm: Orm, id: string): Promise<StoredOrder> {
  const firstWithContent = sql`${notifications.event} is null, ${notifications.type} <> 'order.confirmed', ${notifications.id}`;
  const rows = await orm
    .select({
      id: notifications.id,
      type: sql<EventType>`${notifications.type}`,
      state: stateColumn,
      createdAt: notifications.createdAt,
      valid: sql<boolean>`${notifications.fingerprint} is not null`,
      event: sql<
        string | null
      >`case when row_number() over (order by ${firstWithContent}) = 1 then ${notifications.event} end`,
    })
    .from(notifications)
    .leftJoin(unsent, eq(unsent.id, notifications.id))
    .where(ofOrder(id))
    .orderBy(notifications.createdAt, notifications.id);

  const valid = rows.filter((row) => row.valid);
  if (!valid[0]) throw new Refusal('not_found', 'There is no order with this id.');
  const event = rows.find((row) => row.event)?.event;
  return {
    id,
    status: orderStatuses.findLast((status) => valid.some((row) => row.type === `order.${status}`)) ?? 'confirmed',
    createdAt: valid[0].createdAt,
    notifications: rows.map(({ id, type, state }) => ({ id, type, state })),
    order: event ? (JSON.parse(event) as OrderEvent).order : undefined,
  };
}
