import { withoutAddresses } from '../../domain/cause.ts';
import type { Health } from '../../domain/health.ts';
import type { Omen } from './decide.ts';

const UNEXPLAINED_IN_A_ROW = 10;
const FIRST_BACKOFF_MS = 250;
const MAX_BACKOFF_MS = 10_000;

/** Tells a fault that would meet every mail from one mail's own, and paces the probing while it lasts. */
export class Breaker {
  /** `connect`: see whether the server can be reached. `trial`: try one mail at a time. */
  phase: 'flowing' | 'connect' | 'trial' = 'connect';
  health: Health = { up: false, cause: 'not connected yet' };
  readonly #onChange: () => void;
  #probeAt = 0;
  #failedProbes = 0;
  #unexplained = 0;

  constructor(onChange: () => void) {
    this.#onChange = onChange;
  }

  get probeInMs(): number {
    return this.#probeAt - performance.now();
  }

  note(omen: Omen): void {
    if (!('cause' in omen)) {
      const proven = omen.kind === 'delivered' || this.#unexplained < UNEXPLAINED_IN_A_ROW;
      if (proven) this.#recover();
    } else if (omen.kind !== 'unexplained') {
      this.#trip(omen.kind === 'unreachable' ? 'connect' : 'trial', omen.cause);
    } else if (++this.#unexplained >= UNEXPLAINED_IN_A_ROW) {
      this.#trip('trial', `${UNEXPLAINED_IN_A_ROW} or more mails in a row failed. The last: ${omen.cause}`);
    }
  }

  /** The result of connecting and logging in. */
  noteConnection(cause: string | undefined): void {
    if (cause) this.#trip('connect', cause);
    else this.#set(this.#failedProbes === 0 ? 'flowing' : 'trial', { up: true });
  }

  #recover(): void {
    this.#failedProbes = 0;
    this.#unexplained = 0;
    if (this.phase !== 'flowing' || !this.health.up) this.#set('flowing', { up: true });
  }

  #trip(phase: 'connect' | 'trial', cause: string): void {
    this.#probeAt = performance.now() + Math.min(FIRST_BACKOFF_MS * 2 ** this.#failedProbes++, MAX_BACKOFF_MS);
    this.#set(phase, { up: false, cause: withoutAddresses(cause) });
  }

  #set(phase: Breaker['phase'], health: Health): void {
    this.phase = phase;
    this.health = health;
    this.#onChange();
  }
}
