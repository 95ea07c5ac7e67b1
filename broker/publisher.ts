import type { Message } from 'amqplib';
import type { Health } from '../domain/health.ts';
import { Link, type Session } from './link.ts';
import { APP_ID, declareTopology, EXCHANGE, FIRST_PUBLISH } from './topology.ts';

const MAX_UNCONFIRMED = 2_000;
const MAX_UNCONFIRMED_BYTES = 16 * 1024 * 1024;
const CONFIRM_DEADLINE_MS = 10_000;
const REDECLARE_MS = 10_000;

export type Publication = { id: string; type: string; event: string };

const options = { persistent: true, mandatory: true, contentType: 'application/json', appId: APP_ID };
const firstPublish = { [FIRST_PUBLISH]: true };

/** Publishes on a connection of its own, because an alarm blocks a publisher's whole connection. */
export class Publisher {
  readonly #link: Link;
  readonly #unconfirmed = new Set<{ sentAt: number }>();
  readonly #returned = new Map<string, number>();
  readonly #timers: NodeJS.Timeout[];
  #unconfirmedBytes = 0;
  #session: Session | undefined;
  #redeclaring = false;
  #upSince = 0;

  constructor(urls: string[], name: string, onChange: () => void) {
    this.#link = new Link(urls, name, () => {
      this.#upSince = performance.now();
      this.#adopt(this.#link.session);
      onChange();
    });
    this.#timers = [
      setInterval(() => this.#enforceDeadline(), CONFIRM_DEADLINE_MS / 5),
      // Other producers' events need the queue even while no worker runs and nothing of ours is returned.
      setInterval(() => this.#session && this.#redeclare(this.#session), REDECLARE_MS),
    ];
  }

  get health(): Health {
    return this.#link.health;
  }

  get unconfirmed(): number {
    return this.#unconfirmed.size;
  }

  /** How many more messages it takes right now. */
  get room(): number {
    const open = this.health.up && this.#unconfirmedBytes < MAX_UNCONFIRMED_BYTES;
    return open ? Math.max(0, MAX_UNCONFIRMED - this.#unconfirmed.size) : 0;
  }

  /** Calls `done` once, with true only if the broker confirmed the message and did not return it. */
  publish({ id, type, event }: Publication, first: boolean, done: (taken: boolean) => void): void {
    const content = Buffer.from(event);
    const entry = { sentAt: performance.now() };
    const settle = (error: unknown): void => {
      if (!this.#unconfirmed.delete(entry)) return;
      this.#unconfirmedBytes -= content.length;
      done(!this.#takeReturn(id) && !error);
    };
    this.#unconfirmed.add(entry);
    this.#unconfirmedBytes += content.length;
    try {
      const { channel, batchWrites } = this.#session as Session;
      channel.publish(
        EXCHANGE,
        type,
        content,
        { ...options, messageId: id, headers: first ? firstPublish : undefined },
        settle,
      );
      batchWrites();
    } catch (error) {
      // The connection went since the caller asked for room.
      settle(error);
    }
  }

  async close(): Promise<void> {
    for (const timer of this.#timers) clearInterval(timer);
    await this.#link.close();
  }

  #adopt(session: Session | undefined): void {
    if (session === this.#session) return;
    this.#session = session;
    // A message with no route is returned first, and then confirmed like any other.
    session?.channel.on('return', ({ properties }: Message) => {
      this.#returned.set(properties.messageId, (this.#returned.get(properties.messageId) ?? 0) + 1);
      void this.#redeclare(session);
    });
  }

  #takeReturn(id: string): boolean {
    const returns = this.#returned.get(id);
    if (returns === undefined) return false;
    if (returns === 1) this.#returned.delete(id);
    else this.#returned.set(id, returns - 1);
    return true;
  }

  async #redeclare(session: Session): Promise<void> {
    if (this.#redeclaring) return;
    this.#redeclaring = true;
    // A failure closes the channel, and the link reports it.
    await declareTopology(session.channel).catch(() => {});
    this.#redeclaring = false;
  }

  // During an alarm no confirm is expected, and a new connection would only be blocked again.
  #enforceDeadline(): void {
    const [oldest] = this.#unconfirmed;
    if (!oldest || !this.health.up) return;
    if (performance.now() - Math.max(oldest.sentAt, this.#upSince) > CONFIRM_DEADLINE_MS) {
      this.#session?.drop('the broker did not confirm a message in time');
    }
  }
}
