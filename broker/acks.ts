import type { Message } from 'amqplib';
import type { Session } from './link.ts';

// Nobody waits for an ack, and the broker writes each one to its log, so they are worth collecting for a moment.
const LINGER_MS = 15;

/** Acks one channel's deliveries, with one frame for each unbroken run from the oldest. */
export class Acks {
  readonly #session: Session;
  /** In the order of delivery; true once it may be acked. */
  readonly #open = new Map<Message, boolean>();
  #timer: NodeJS.Timeout | undefined;

  constructor(session: Session) {
    this.#session = session;
  }

  track(message: Message): void {
    this.#open.set(message, false);
  }

  ack(message: Message): void {
    this.#open.set(message, true);
    this.#timer ??= setTimeout(() => this.flush(), LINGER_MS);
  }

  /** Puts the message back at the cost of one delivery. `nack` would be free of charge from RabbitMQ 4.3. */
  reject(message: Message): void {
    this.#open.delete(message);
    this.#write(() => this.#session.channel.reject(message, true));
  }

  flush(): void {
    clearTimeout(this.#timer);
    this.#timer = undefined;
    let endOfRun: Message | undefined;
    let runBroken = false;
    const stragglers: Message[] = [];
    for (const [message, finished] of this.#open) {
      runBroken ||= !finished;
      if (!finished) continue;
      this.#open.delete(message);
      if (runBroken) stragglers.push(message);
      else endOfRun = message;
    }
    this.#write(() => {
      if (endOfRun) this.#session.channel.ack(endOfRun, true);
      for (const message of stragglers) this.#session.channel.ack(message);
    });
  }

  #write(send: () => void): void {
    try {
      send();
      this.#session.batchWrites();
    } catch {
      // The channel has closed, so the broker delivers these again and they turn out to be duplicates.
    }
  }
}
