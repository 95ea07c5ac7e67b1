import { join, resolve } from 'node:path';
import { z } from 'zod';
import { migrate } from '../db/migrate.ts';
import { type Env, readSettings, wholeNumber } from '../runtime/settings.ts';
import { keptSecret, writeWhole } from './dev/files.ts';
import { startInbox } from './dev/inbox/inbox.ts';
import { killRecorded, lockFolder } from './dev/pids.ts';
import { freeRun, LOOPBACK } from './dev/ports.ts';
import { startStores } from './dev/stores.ts';
import { welcome } from './dev/welcome.ts';
import { readEnv } from './env.ts';
import { startAll } from './serve.ts';
import { runUntilSignal } from './signals.ts';

type Stop = () => Promise<unknown>;

const text = z.string().optional();

// What dev fills in if it is missing. The services check the values.
const devSettings = {
  BOOKSTORE_SERVERS: text,
  DATABASE_URL: text,
  AMQP_URL: text,
  ORDER_API_KEYS: text,
  OPERATOR_API_KEYS: text,
  MAIL_FROM: z.string().default('Corner Books <orders@books.example>'),
  LOG_LEVEL: z.string().default('warn'),
  PORT: wholeNumber(0, 65_533).default(3000),
};

/** Settings that take the place of the user's, whether those came by name or by file. */
function override(env: Env, settings: Env): Env {
  const files = Object.keys(settings).map((name) => [`${name}_FILE`, undefined]);
  return { ...env, ...Object.fromEntries(files), ...settings };
}

async function startEverything(data: string, signal: AbortSignal, stops: Stop[]): Promise<void> {
  const env = readEnv();
  const given = readSettings(devSettings, env);
  const report = console.log;

  const common = { report, signal, source: given.BOOKSTORE_SERVERS };
  if (given.DATABASE_URL) report('Using the Postgres at DATABASE_URL');
  if (given.AMQP_URL) report('Using the RabbitMQ at AMQP_URL');
  const stores = await startStores({
    postgres: given.DATABASE_URL ? undefined : { ...common, dir: join(data, 'postgres') },
    rabbitmq: given.AMQP_URL ? undefined : { ...common, dir: join(data, 'rabbitmq') },
  });
  stops.push(stores.stop);
  const databaseUrl = (given.DATABASE_URL ?? stores.postgres?.url) as string;
  await migrate(databaseUrl);

  const inbox = await startInbox(join(data, 'inbox'));
  stops.push(inbox.stop);

  report('Starting the services');
  const orderKeys = given.ORDER_API_KEYS ?? keptSecret(join(data, 'order-key'));
  const operatorKeys = given.OPERATOR_API_KEYS ?? `dev:${keptSecret(join(data, 'operator-key'))}`;
  const services = await startAll(
    override(env, {
      DATABASE_URL: databaseUrl,
      AMQP_URL: given.AMQP_URL ?? stores.rabbitmq?.url,
      SMTP_URL: inbox.smtpUrl,
      HOST: LOOPBACK,
      PORT: String(given.PORT && (await freeRun(given.PORT, 3))),
      MAIL_FROM: given.MAIL_FROM,
      LOG_LEVEL: given.LOG_LEVEL,
      ORDER_API_KEYS: orderKeys,
      OPERATOR_API_KEYS: operatorKeys,
    }),
  );
  stops.push(services.stop);

  signal.throwIfAborted();
  const ports = { api: services.api.port, operator: services.operator.port };
  report(welcome({ ports, inboxUrl: inbox.url, orderKeys, operatorKeys, data }));
}

export function dev(): Promise<void> {
  const data = resolve('.data');
  const unlock = lockFolder(data);
  writeWhole(join(data, '.gitignore'), '*\n');

  // Ends the servers that a killed run left, and this run's if it exits in a hurry.
  killRecorded(data);
  process.on('exit', () => {
    killRecorded(data);
    unlock();
  });

  const interrupted = new AbortController();
  const interrupt = (): void => interrupted.abort();
  process.on('SIGINT', interrupt).on('SIGTERM', interrupt);
  process.on('SIGHUP', () => process.kill(process.pid, 'SIGTERM'));
  interrupted.signal.addEventListener('abort', () => console.log('\nStopping'));

  const stops: Stop[] = [];
  async function stop(): Promise<void> {
    for (const next of stops.splice(0).reverse()) await next();
  }
  const starting = startEverything(data, interrupted.signal, stops).catch(async (error: unknown) => {
    await stop();
    if (!interrupted.signal.aborted) throw error;
  });
  return runUntilSignal(starting.then(() => ({ stop })));
}
