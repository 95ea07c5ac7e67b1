import { type OrderEvent, parseEvent, textOf } from './event.ts';
import { InvalidInput } from './invalid-input.ts';
import { readJson } from './json.ts';
import { Refusal } from './refusal.ts';
import { isRecord } from './text.ts';

export type Correction = { email?: string; event?: unknown };

/** The event that an operator's correction gives, from the one they sent or else from the message's bytes. */
export function repairEvent({ email, event }: Correction, raw: Buffer | null, firstSeenAt: Date): OrderEvent {
  try {
    const value = event ?? readJson(raw ?? Buffer.alloc(0));
    // A message whose only fault is its address needs no more than the address.
    if (email && isRecord(value) && isRecord(value.order) && isRecord(value.order.customer)) {
      value.order.customer.email = email;
    }
    const repaired = parseEvent(value, firstSeenAt);
    textOf(repaired);
    return repaired;
  } catch (error) {
    if (!(error instanceof InvalidInput)) throw error;
    throw new Refusal(
      'unprocessable',
      `It would fail again as invalid_message; send a valid "event". ${error.message}`,
    );
  }
}
