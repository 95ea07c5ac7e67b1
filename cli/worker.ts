import { readSettings } from '../runtime/settings.ts';
import { startWorker } from '../services/notification-worker/service.ts';
import { workerSettings } from '../services/notification-worker/settings.ts';
import { readEnv } from './env.ts';
import { runUntilSignal } from './signals.ts';

export function worker(): Promise<void> {
  const settings = readSettings(workerSettings, readEnv());
  return runUntilSignal(startWorker(settings), settings.SMTP_REPLY_TIMEOUT);
}
