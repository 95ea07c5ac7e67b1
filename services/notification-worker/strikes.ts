import type { Failure } from './decide.ts';

const STRIKES = 3;
const MAX_REMEMBERED = 1_000;

/**
 * Finds the mail whose failure only looks like everyone's: a relay that denies one domain, or a server that hangs up
 * on one address. Such a mail keeps failing while others get through, and would be given back for ever.
 */
export class Strikes {
  readonly #mails = new Map<string, { strikes: number; delivered: number }>();
  #delivered = 0;

  noteDelivered(): void {
    this.#delivered++;
  }

  /** Notes a failure, and says whether the mail has failed so, again and again, with deliveries in between. */
  singlesOut(id: string, failure: Failure): boolean {
    // Throttling also lets some mail through, but it is a 4xx.
    const lasting = failure.kind === 'interrupted' || (failure.kind === 'refused' && failure.reply.startsWith('5'));
    if (!lasting) return false;
    const before = this.#mails.get(id);
    if (before?.delivered === this.#delivered) return false;
    if (this.#mails.size === MAX_REMEMBERED) this.#mails.clear();
    const strikes = before ? before.strikes + 1 : 0;
    this.#mails.set(id, { strikes, delivered: this.#delivered });
    return strikes >= STRIKES;
  }
}
