import type { EventType, OrderEvent } from '../../domain/event.ts';
import { orderPrefix } from '../../domain/id.ts';
import type { Order } from '../../domain/order.ts';
import { Refusal } from '../../domain/refusal.ts';
import type { State } from '../../domain/states.ts';
import { groupCommit } from '../group-commit.ts';
import { type Database, type Orm, runPrepared } from '../pool.ts';
import { underPrefix } from '../sql.ts';

export const orderStatuses = ['confirmed', 'shipped', 'cancelled'] as const;

/** An order may weigh a mebibyte, and nobody knows before it is read. */
export const ORDERS_AT_ONCE = 32;

export type StoredOrder = {
  id: string;
  status: (typeof orderStatuses)[number];
  createdAt: Date;
  /** `fingerprint` is that of the request behind it, and null for a message with no valid event. */
  notifications: { id: string; type: EventType; state: State; fingerprint: string | null }[];
  /** Absent once the order's personal data has been removed. */
  order?: Order;
};

type Row = StoredOrder['notifications'][number] & { orderId: string; createdAt: Date; event: string | null };

const read = {
  name: 'read orders',
  text: `
    select o.id as "orderId", mail.* from unnest($1::text[], $2::text[]) o(id, prefix)
    cross join lateral (
      select n.id, n.type, coalesce(u.state, 'sent') as state, n.created_at as "createdAt", n.fingerprint,
        case when row_number() over (order by n.event is null, n.type <> 'order.confirmed', n.id) = 1
          then n.event end as event
      from notifications n left join unsent u on u.id = n.id
      where ${underPrefix('n.id', 'o.prefix')} and n.order_id = o.id) mail
    order by mail."createdAt", mail.id`,
};

export type GetOrder = (id: string) => Promise<StoredOrder | undefined>;

export function createGetOrder(db: Database): GetOrder {
  return groupCommit(
    async (ids: string[]) => {
      const found = await db.hot((orm) => readOrders(orm, ids));
      return ids.map((id) => found.get(id));
    },
    { maxMembers: ORDERS_AT_ONCE },
  );
}

export function noSuchOrder(): Refusal {
  return new Refusal('not_found', 'There is no order with this id.');
}

export async function readOrders(orm: Orm, ids: string[]): Promise<Map<string, StoredOrder | undefined>> {
  const rowsOf = new Map(ids.map((id) => [id, [] as Row[]]));
  const distinct = [...rowsOf.keys()];
  for (const row of await runPrepared<Row>(orm, read, [distinct, distinct.map(orderPrefix)])) {
    rowsOf.get(row.orderId)?.push(row);
  }
  return new Map([...rowsOf].map(([id, rows]) => [id, orderOf(id, rows)]));
}

/** An order is what its events say: the content of the confirmation, and the status of the furthest one. */
function orderOf(id: string, rows: Row[]): StoredOrder | undefined {
  const valid = rows.filter((row) => row.fingerprint !== null);
  if (!valid[0]) return undefined;
  const event = rows.find((row) => row.event)?.event;
  return {
    id,
    status: orderStatuses.findLast((status) => valid.some((row) => row.type === `order.${status}`)) ?? 'confirmed',
    createdAt: valid[0].createdAt,
    notifications: rows,
    order: event ? (JSON.parse(event) as OrderEvent).order : undefined,
  };
}
