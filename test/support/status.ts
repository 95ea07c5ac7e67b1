import type { System } from './system.ts';
import { until } from './until.ts';

/** Waits until the status blames the mail server in these words, and returns the cause. */
export function smtpCause(system: System, words: RegExp): Promise<string> {
  return until(async () => {
    const { smtp } = (await system.operator.get('/v1/status')).body;
    if (smtp.up || !words.test(smtp.cause)) throw new Error(JSON.stringify(smtp));
    return smtp.cause;
  });
}
