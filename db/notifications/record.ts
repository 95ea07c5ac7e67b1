import { hash } from 'node:crypto';
import { type EventType, type OrderEvent, textOf } from '../../domain/event.ts';
import { fingerprint } from '../../domain/json.ts';

/** A valid event as it is stored. */
export type EventRecord = {
  id: string;
  orderId: string;
  type: EventType;
  reference: string | null;
  recipient: string;
  recipientKey: string;
  fingerprint: string;
  event: string;
  digest: string;
  occurredAt: string;
};

export function digestOf(content: string | Buffer): string {
  return hash('sha256', content, 'base64url').slice(0, 22);
}

export function addressed(recipient: string): { recipient: string; recipientKey: string } {
  return { recipient, recipientKey: recipient.toLowerCase() };
}

export function recordOf(id: string, event: OrderEvent): EventRecord {
  const { order } = event;
  const text = textOf(event);
  return {
    id,
    orderId: order.id,
    type: event.type,
    reference: order.reference ?? null,
    ...addressed(order.customer.email),
    // Without the order's id, which a repeat that brings the same key may leave out.
    fingerprint: fingerprint(event.shipment ?? event.cancellation ?? { ...order, id: '' }),
    event: text,
    digest: digestOf(text),
    occurredAt: event.occurredAt,
  };
}
