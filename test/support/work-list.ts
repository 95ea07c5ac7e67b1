import { anOrder, confirmationId } from './orders.ts';
import type { System } from './system.ts';
import { until } from './until.ts';

export const USER_UNKNOWN = '550 5.1.1 User unknown';

/** Places orders whose mail is refused once, and waits until all are on the work list. `reply` must blame the address. */
export async function refusedOrders(
  system: System,
  count: number,
  reply: string | ((to: string) => string) = USER_UNKNOWN,
) {
  const orders = Array.from({ length: count }, () => anOrder());
  const refusing = new Set(orders.map((order) => order.customer.email));
  const stop = system.smtp.on(
    'rcpt',
    ({ to = '' }) => refusing.has(to) && (typeof reply === 'string' ? reply : reply(to)),
  );
  for (let first = 0; first < count; first += 50) {
    await Promise.all(orders.slice(first, first + 50).map((order) => system.placeOrder(order)));
  }
  const dead = "select from unsent where state = 'dead' and id = any($1)";
  await until(async () => (await system.sql(dead, [orders.map(confirmationId)])).length === count);
  stop();
  return orders;
}

/** Places an order whose mail the server takes without a reply. */
export async function doubtedOrder(system: System) {
  const order = anOrder();
  system.smtp.on('reply', 'hang-up', { to: order.customer.email, times: 1 });
  await system.placeOrder(order);
  await system.reaches(confirmationId(order), 'in_doubt');
  return order;
}

export async function sentOrder(system: System, fields?: Record<string, any>) {
  const order = await system.placeOrder(fields);
  await system.reaches(confirmationId(order), 'sent');
  return order;
}

/** Waits until the job that this answer started is done, and returns it. */
export function finished(system: System, started: { body: { id: string } }) {
  return until(async () => {
    const { body } = await system.operator.get(`/v1/jobs/${started.body.id}`);
    return body.state === 'done' && body;
  });
}

/** Waits until no mail is on its way. */
export function drained(system: System) {
  return until(async () => (await system.sql("select from unsent where state in ('queued', 'sending')")).length === 0);
}
