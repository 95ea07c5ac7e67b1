import { randomBytes } from 'node:crypto';

/** A valid order with an id and a customer of its own. `customer` is merged; other fields are replaced. */
export function anOrder({ customer, ...fields }: Record<string, any> = {}): any {
  const id = `o${randomBytes(5).toString('hex')}`;
  return {
    id,
    customer: { email: `${id}@example.com`, name: 'Ada Lovelace', ...customer },
    currency: 'EUR',
    items: [{ isbn: '9780141439518', title: 'Pride and Prejudice', quantity: 2, unitPrice: 899 }],
    ...fields,
  };
}

/** An event as another producer would publish it. */
export function anEvent(order = anOrder(), fields: Record<string, any> = {}): any {
  return { version: 1, type: 'order.confirmed', occurredAt: new Date().toISOString(), order, ...fields };
}

/** For an order whose id needs no percent-encoding. */
export const confirmationId = (order: { id: string }) => `${order.id}:order.confirmed`;
