import pRetry from 'p-retry';
import { DatabaseUnavailable } from '../../db/errors.ts';

const isOutage = (error: unknown): boolean => error instanceof DatabaseUnavailable;

/** Repeats a write until Postgres has answered it, or until `giveUp`. The write must be safe to repeat. */
export function persist<Result>(write: () => Promise<Result>, giveUp?: AbortSignal): Promise<Result> {
  return write().catch((error: unknown) => {
    if (!isOutage(error)) throw error;
    return pRetry(write, {
      retries: Number.POSITIVE_INFINITY,
      minTimeout: 100,
      maxTimeout: 1_000,
      shouldRetry: (attempt) => isOutage(attempt.error) && !giveUp?.aborted,
    });
  });
}
