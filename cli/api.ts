import { refuseSharedKeys } from '../runtime/keys.ts';
import { readSettings } from '../runtime/settings.ts';
import { startOrderApi } from '../services/order-api/service.ts';
import { orderApiSettings } from '../services/order-api/settings.ts';
import { readEnv } from './env.ts';
import { runUntilSignal } from './signals.ts';

export function api(): Promise<void> {
  const env = readEnv();
  refuseSharedKeys(env);
  return runUntilSignal(startOrderApi(readSettings(orderApiSettings, env)));
}
