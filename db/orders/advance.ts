import type { OrderEvent } from '../../domain/event.ts';
import { notificationId } from '../../domain/id.ts';
import type { Cancellation, Shipment } from '../../domain/order.ts';
import { Refusal } from '../../domain/refusal.ts';
import { groupCommit } from '../group-commit.ts';
import { type EventRecord, recordOf } from '../notifications/record.ts';
import { storeEvents } from '../notifications/store.ts';
import { addToOutbox } from '../outbox/add.ts';
import { type Database, type Orm, runPrepared } from '../pool.ts';
import { noSuchOrder, ORDERS_AT_ONCE, readOrders, type StoredOrder } from './get.ts';

export type Step =
  { type: 'order.shipped'; shipment: Shipment } | { type: 'order.cancelled'; cancellation: Cancellation };

/** `queued` is the id of the mail that this request caused, if it caused one. */
export type Advanced = { stored: StoredOrder; queued?: string };

type Request = { id: string; step: Step };
type Lock = { id: string; erased: boolean; now: Date };
/** A refusal is a value here, so that it does not fail the other requests of its group. */
type Plan = Refusal | { stored: StoredOrder; record?: EventRecord };

// Read after the lock is held, the clock puts an order's events in the order in which they are stored.
const lock = {
  name: 'lock known orders',
  text: `
    select id, erased_at is not null as erased, clock_timestamp() as now
    from (select * from orders where id = any($1::text[]) order by id for update) locked`,
};

/** Ships or cancels an order. Requests that arrive together share a transaction. */
export function createAdvance(db: Database): (id: string, step: Step) => Promise<Advanced> {
  const write = groupCommit((requests: Request[]) => db.hotTransaction((orm) => advanceAll(orm, requests)), {
    keysOf: ({ id }) => [id],
    maxMembers: ORDERS_AT_ONCE,
  });
  return async (id, step) => {
    const result = await write({ id, step });
    if (result instanceof Refusal) throw result;
    return result;
  };
}

async function advanceAll(orm: Orm, requests: Request[]): Promise<(Advanced | Refusal)[]> {
  const ids = requests.map(({ id }) => id);
  const locks = new Map((await runPrepared<Lock>(orm, lock, [ids])).map((row) => [row.id, row]));
  const found = await readOrders(orm, ids);
  const plans = requests.map(({ id, step }) => plan(step, found.get(id), locks.get(id)));

  const records = plans.flatMap((each) => (each instanceof Refusal ? [] : (each.record ?? [])));
  const outcomes = records.length > 0 ? await storeEvents(orm, records, { noteDifferences: false }) : undefined;
  const isQueued = ({ id }: EventRecord): boolean => outcomes?.get(id) === 'queued';
  await addToOutbox(
    orm,
    records.filter(isQueued).map(({ id }) => id),
  );

  return plans.map((each) => {
    if (each instanceof Refusal || !each.record) return each;
    const { stored, record } = each;
    const queued = isQueued(record) ? record.id : undefined;
    const others = stored.notifications.filter(({ id }) => id !== record.id);
    const status = record.type === 'order.shipped' ? 'shipped' : 'cancelled';
    return {
      stored: { ...stored, status, notifications: [...others, { ...record, state: queued ? 'queued' : 'sent' }] },
      queued,
    };
  });
}

function plan(step: Step, stored: StoredOrder | undefined, lock: Lock | undefined): Plan {
  if (!stored || !lock) return noSuchOrder();
  if (lock.erased) return { stored };
  if (!stored.order)
    return new Refusal('wrong_state', 'This order is past RETENTION, and its customer is no longer known.');

  const event: OrderEvent = { version: 1, occurredAt: lock.now.toISOString(), ...step, order: stored.order };
  const record = recordOf(notificationId(event), event);
  const earlier = stored.notifications.find(({ id }) => id === record.id)?.fingerprint;
  // An order is cancelled once, whatever reason a second request gives.
  if (earlier === record.fingerprint || (earlier && step.type === 'order.cancelled')) return { stored };
  if (stored.status === 'cancelled')
    return new Refusal('wrong_state', 'The order is cancelled, so it cannot be shipped.');
  if (earlier)
    return new Refusal(
      'unprocessable',
      'This parcel was already shipped with other content. Give each parcel its own id.',
    );
  return { stored, record };
}
