import type { Consumer, Delivery } from '../../broker/consumer.ts';
import { DatabaseUnavailable } from '../../db/errors.ts';
import { digestOf } from '../../db/notifications/record.ts';
import { clearSuspect, isAnotherTrying, noteSuspect } from '../../db/workers/suspects.ts';
import type { Core } from '../../runtime/core.ts';
import type { Deliverer } from './deliver.ts';
import { persist } from './persist.ts';

export type Quarantine = {
  /** False while another worker is at it. */
  isOurTurn: () => Promise<boolean>;
  /** Call it with nothing else in hand. */
  drain: (shift: AbortSignal) => Promise<void>;
};

/**
 * A crash counts against all messages that the worker held, so a dead letter is rarely the cause of it. To find out,
 * the worker leaves a note in Postgres and tries the message alone. If the note outlives the worker, it was.
 */
export function createQuarantine(
  { db, log }: Core,
  workerId: string,
  consumer: Consumer,
  { deliver, convict }: Deliverer,
  stopping: AbortSignal,
): Quarantine {
  async function tryAlone(delivery: Delivery, shift: AbortSignal): Promise<void> {
    try {
      await deliver(delivery, shift);
    } catch (err) {
      if (err instanceof DatabaseUnavailable) throw err;
      log.error({ err }, 'a dead letter failed again');
      await convict(delivery, 'The worker failed on this message every time. Its log has the error.');
    }
  }

  /** False if the message is still another worker's. */
  async function judge(delivery: Delivery, shift: AbortSignal): Promise<boolean> {
    const id = digestOf(delivery.body);
    const note = await persist(() => noteSuspect(db, id, workerId), stopping);
    if (note === 'taken') return false;
    try {
      if (note === 'noted') await tryAlone(delivery, shift);
      else await convict(delivery, 'The worker died while it was trying this message, with nothing else in hand.');
    } finally {
      await persist(() => clearSuspect(db, id, workerId));
    }
    return true;
  }

  return {
    isOurTurn: async () => !(await isAnotherTrying(db, workerId)),
    async drain(shift) {
      while (!shift.aborted) {
        const delivery = await consumer.takeDeadLetter();
        if (!delivery) return;
        let ended = false;
        try {
          ended = await judge(delivery, shift);
        } finally {
          if (ended) delivery.ack();
          else delivery.reject();
        }
        if (!ended) return;
      }
    },
  };
}
