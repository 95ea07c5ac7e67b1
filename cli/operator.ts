import { refuseSharedKeys } from '../runtime/keys.ts';
import { readSettings } from '../runtime/settings.ts';
import { startOperatorApi } from '../services/operator-api/service.ts';
import { operatorApiSettings } from '../services/operator-api/settings.ts';
import { readEnv } from './env.ts';
import { runUntilSignal } from './signals.ts';

export function operator(): Promise<void> {
  const env = readEnv();
  refuseSharedKeys(env);
  return runUntilSignal(startOperatorApi(readSettings(operatorApiSettings, env)));
}
