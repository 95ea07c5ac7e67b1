import type { Service } from '../runtime/http.ts';
import { refuseSharedKeys } from '../runtime/keys.ts';
import { type Env, readSettings } from '../runtime/settings.ts';
import { startWorker } from '../services/notification-worker/service.ts';
import { workerSettings } from '../services/notification-worker/settings.ts';
import { startOperatorApi } from '../services/operator-api/service.ts';
import { operatorApiSettings } from '../services/operator-api/settings.ts';
import { startOrderApi } from '../services/order-api/service.ts';
import { orderApiSettings } from '../services/order-api/settings.ts';
import { readEnv } from './env.ts';
import { runUntilSignal } from './signals.ts';

export type AllServices = { api: Service; operator: Service; worker: Service; stop: () => Promise<unknown> };

const allSettings = { ...operatorApiSettings, ...workerSettings, ...orderApiSettings };

/** Starts the three services on `PORT` and the next two ports, or on any free ones if `PORT` is 0. */
export async function startAll(env: Env): Promise<AllServices> {
  const settings = readSettings(allSettings, env);
  refuseSharedKeys(env);
  const onPort = (offset: number): typeof settings => ({ ...settings, PORT: settings.PORT && settings.PORT + offset });
  const started: Service[] = [];
  const stop = (): Promise<unknown> => Promise.all(started.map((service) => service.stop()));
  const keep = (service: Service): Service => {
    started.push(service);
    return service;
  };
  try {
    // The worker first: a broken template should stop the process before it has taken an order.
    const worker = keep(await startWorker(onPort(2)));
    const operator = keep(await startOperatorApi(onPort(1)));
    return { worker, operator, api: keep(await startOrderApi(onPort(0))), stop };
  } catch (error) {
    await stop();
    throw error;
  }
}

export function serve(): Promise<void> {
  const env = readEnv();
  const { SMTP_REPLY_TIMEOUT } = readSettings(allSettings, env);
  return runUntilSignal(startAll(env), SMTP_REPLY_TIMEOUT);
}
