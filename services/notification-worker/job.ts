import type { Delivery } from '../../broker/consumer.ts';
import type { Arrival, Waiting } from '../../db/notifications/admit.ts';
import { digestOf, recordOf } from '../../db/notifications/record.ts';
import { readEvent } from '../../domain/event.ts';
import { invalidId, originalId } from '../../domain/id.ts';

// What RabbitMQ 4 takes by default. A larger row could outlast the time that a statement is given.
const MAX_RAW_BYTES = 16 * 1024 * 1024;

/** What a try works from. Without `recipient`, the mail goes to the event's customer. */
export type Job = Pick<Waiting, 'id' | 'revision' | 'digest' | 'retries'> &
  Partial<Omit<Waiting, 'event'>> & { event: Buffer };

/** The id comes from the body. Only the service's own message may add the number of a resend to it. */
export function arrivalOf({ body, ownId }: Delivery): Arrival {
  const read = readEvent(body, new Date());
  if (!read.valid) return { record: { ...read, raw: body.subarray(0, MAX_RAW_BYTES) }, own: false };
  const own = ownId !== undefined && originalId(ownId) === read.id;
  return { record: recordOf(own ? ownId : read.id, read.event), own };
}

/** The message as bytes alone, whatever they hold. With `ownId`, it stands for the notification that it names. */
export function unreadArrival(body: Buffer, error: string, ownId?: string): Arrival {
  return { record: { id: ownId ?? invalidId(body), raw: body.subarray(0, MAX_RAW_BYTES), error }, own: Boolean(ownId) };
}

/** Many jobs wait for a connection, so each keeps its event as bytes, and the message's own if they are the same. */
export function jobOf(waiting: Waiting, { body }: Delivery): Job {
  return { ...waiting, event: digestOf(body) === waiting.digest ? body : Buffer.from(waiting.event) };
}

/**
 * A new order's first delivery is tried without reading its row. That is safe because the claim, like every other
 * write, goes through only if the row is still at revision 0 and holds these very bytes.
 */
export function presumedJob({ body, ownId, fresh }: Delivery): Job | undefined {
  return fresh && ownId ? { id: ownId, revision: 0, digest: digestOf(body), retries: 0, event: body } : undefined;
}
