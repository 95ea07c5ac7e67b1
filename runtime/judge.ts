import { doubtSilentClaims } from '../db/notifications/doubt.ts';
import type { Database } from '../db/pool.ts';
import { proveHeartbeatsPossible, SILENCE_MS } from '../db/workers/heartbeat.ts';
import type { Log } from './log.ts';
import { type Repeating, repeat } from './repeat.ts';

const EVERY_MS = 2_000;
const LONGEST_GAP_MS = 6_000;

/**
 * Puts the claims of dead workers in doubt. Every service does, so that it happens even when no worker is left.
 * A worker's silence only counts while the judge itself could write to the database, and was not frozen.
 */
export function startJudge(db: Database, log: Log): Repeating {
  let witnessSince = performance.now();
  let lastLookAt = witnessSince;
  let thorough = true;

  return repeat('judging silent workers', EVERY_MS, log, async () => {
    await proveHeartbeatsPossible(db);
    const now = performance.now();
    const unbroken = db.health.up && now - lastLookAt < LONGEST_GAP_MS;
    witnessSince = unbroken ? Math.max(witnessSince, db.troubledAt) : now;
    lastLookAt = now;
    if (now - witnessSince < SILENCE_MS) {
      thorough = true;
      return;
    }
    for (const notificationId of await doubtSilentClaims(db, { thorough })) {
      log.warn({ notificationId }, 'its worker fell silent while sending it');
    }
    thorough = false;
  });
}
