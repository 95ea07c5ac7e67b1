import { hash } from 'node:crypto';
import type { Shipment } from './order.ts';

const MAX_PART = 100;
const RESERVED = /[^!-}]|[%:]/gu;
const INVALID = 'invalid';

/** As much of an event as its id is made of. */
export interface Identity {
  type: string;
  order: { id: string };
  shipment?: Shipment;
}

export function notificationId({ type, order, shipment }: Identity): string {
  const key = type === 'order.shipped' ? (shipment?.id ?? shipment?.trackingNumber) : undefined;
  return orderPrefix(order.id) + (key === undefined ? type : `${type}:${encodePart(key)}`);
}

/** What the ids of this order's notifications start with, and no other id does. */
export function orderPrefix(orderId: string): string {
  return orderId === INVALID ? '%69nvalid:' : `${encodePart(orderId)}:`;
}

/** The id of a message from which no event's id can be read. */
export function invalidId(bytes: Uint8Array): string {
  return `${INVALID}:${digest(bytes)}`;
}

/**
 * What is kept of an `Idempotency-Key`, which may hold an address. It is also the id of an order that has none of its
 * own, so that a repeat gets the same id even from a database that was restored. A UUID of version 8.
 */
export function uuidOfKey(key: string): string {
  return digest(`Idempotency-Key ${key}`).replace(/(.{8})(.{4}).(.{3}).(.{3})/, '$1-$2-8$3-8$4-');
}

export function resendId(id: string, n: number): string {
  return `${originalId(id)}~${n}`;
}

export function originalId(id: string): string {
  return id.replace(/~\d+$/, '');
}

function encodePart(part: string): string {
  const encoded = part.replace(RESERVED, (character) => (character === '~' ? '%7E' : encodeURIComponent(character)));
  // "#" is never encoded, so no id that is spelled out can look like a hash.
  return encoded.length > MAX_PART ? `%23${digest(encoded)}` : encoded;
}

function digest(data: string | Uint8Array): string {
  return hash('sha256', data, 'hex').slice(0, 32);
}
