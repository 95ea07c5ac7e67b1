import { stepJob } from '../../db/jobs/step.ts';
import type { Core } from '../../runtime/core.ts';
import { type Repeating, repeat } from '../../runtime/repeat.ts';

const POLL_MS = 1_000;

/** Works on whichever jobs are running, whoever started them. Progress and pace are kept in Postgres. */
export function startBulkJobs({ db, relay, log }: Core): Repeating {
  const stepping: Repeating = repeat('bulk job', POLL_MS, log, async () => {
    const step = await stepJob(db);
    if (!step) return;
    if (step.queuedMail) relay.wake();
    if (step.finished) {
      const { id: jobId, action, done, passedBy } = step.finished;
      log.info({ jobId, action, done, passedBy }, 'job finished');
    }
    stepping.wake(step.againInMs);
  });
  return stepping;
}
