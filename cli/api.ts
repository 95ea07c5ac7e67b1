import { readSettings } from '../runtime/settings.ts';
import { startOrderApi } from '../services/order-api/service.ts';
import { orderApiSettings } from '../services/order-api/settings.ts';
import { readEnv } from './env.ts';
import { runUntilSignal } from './signals.ts';

export function api(): Promise<void> {
  return runUntilSignal(startOrderApi(readSettings(orderApiSettings, readEnv())));
}
