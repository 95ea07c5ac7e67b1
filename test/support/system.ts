import amqp, { type Options } from 'amqplib';
import pg from 'pg';
import type { SMTPServerOptions } from 'smtp-server';
import { httpClient } from './http.ts';
import { anOrder } from './orders.ts';
import { type Command, type Env, runCli, Service, type ServiceName, type SpawnOptions } from './process.ts';
import { startProxy, type TcpProxy } from './proxy.ts';
import { startSmtp } from './smtp.ts';
import { createDatabase, createVhost, dropDatabase, manage, query, type Stores, uniqueName } from './stores.ts';
import { until } from './until.ts';

export const KEYS = {
  order: 'order-key-for-tests-0123456789',
  operator: 'operator-key-for-tests-0123456789',
  support: 'support-key-for-tests-0123456789',
};
export const EXCHANGE = 'bookstore.events';
export const QUEUE = 'notifications.email';
export const DLQ = 'notifications.email.dlq';

export interface SystemOptions {
  /** The processes to start; `['serve']` by default. */
  services?: Command[];
  /** Settings for all of them. `undefined` removes one. */
  env?: Env;
  /** Puts `system.proxy.postgres`, `.broker` and `.smtp` between the services and their servers. */
  proxied?: boolean;
  smtp?: SMTPServerOptions;
  /** `false` gives an empty database. */
  migrated?: boolean;
  /** `false` waits only until the services listen. */
  ready?: boolean;
}

/** A database, a vhost, a mail server and real service processes, shared with no one. */
export async function createSystem(stores: Stores, options: SystemOptions = {}) {
  const name = uniqueName();
  const services: Service[] = [];
  const cleanups: (() => unknown)[] = [];

  // A store that a test has left stopped cannot be cleaned, and need not be.
  async function stop() {
    await Promise.all(services.map((service) => service.kill()));
    for (const cleanup of cleanups.splice(0).reverse()) await cleanup();
    await Promise.allSettled([dropDatabase(stores, name), manage(stores, 'DELETE', `vhosts/${name}`)]);
  }

  const [databaseUrl, amqpUrl] = await Promise.all([
    createDatabase(stores, name, options.migrated),
    createVhost(stores, name),
  ]);
  const smtp = await startSmtp(options.smtp);
  cleanups.push(smtp.stop);

  async function proxyTo(url: string) {
    const proxy = await startProxy(url);
    cleanups.push(proxy.stop);
    return proxy;
  }
  const proxy = {} as Record<'postgres' | 'broker' | 'smtp', TcpProxy>;
  if (options.proxied) {
    proxy.postgres = await proxyTo(databaseUrl);
    proxy.broker = await proxyTo(amqpUrl);
    proxy.smtp = await proxyTo(smtp.url);
  }

  const env: Env = {
    DATABASE_URL: proxy.postgres?.url ?? databaseUrl,
    AMQP_URL: proxy.broker?.url ?? amqpUrl,
    SMTP_URL: proxy.smtp?.url ?? smtp.url,
    MAIL_FROM: 'Test Books <orders@books.example>',
    ORDER_API_KEYS: KEYS.order,
    OPERATOR_API_KEYS: `olive:${KEYS.operator}`,
    SUPPORT_API_KEYS: `sam:${KEYS.support}`,
    ...options.env,
  };

  function start(command: Command, more: Env = {}, how: SpawnOptions & { ready?: boolean } = {}) {
    const service = new Service(command, { ...env, ...more }, how);
    services.push(service);
    return service.start(how);
  }

  function processOf(wanted: ServiceName) {
    const able = services.filter((service) => service.urlOf(wanted));
    const service = able.find(({ running }) => running) ?? able.at(-1);
    if (!service) throw new Error(`No ${wanted} was started`);
    return service;
  }
  const clientOf = (wanted: ServiceName, key: string) => httpClient(() => processOf(wanted).urlOf(wanted) ?? '', key);
  const api = clientOf('order-api', KEYS.order);
  const operator = clientOf('operator-api', KEYS.operator);

  /** A plain confirm channel on a connection of its own (`channel.model`), past any proxy. */
  async function channel() {
    const model = await amqp.connect(amqpUrl, { noDelay: true });
    model.on('error', () => {});
    // A blocked or dead connection never answers the close.
    cleanups.push(() => void model.close().catch(() => {}));
    const opened = await model.createConfirmChannel();
    opened.on('error', () => {});
    return Object.assign(opened, { model });
  }

  async function withChannel<T>(use: (opened: Awaited<ReturnType<typeof channel>>) => Promise<T>) {
    const opened = await channel();
    return use(opened).finally(() => opened.model.close().catch(() => {}));
  }

  async function notification(id: string) {
    const { status, body } = await operator.get(`/v1/notifications/${encodeURIComponent(id)}`);
    return status === 200 ? body : undefined;
  }

  const system = {
    /** Of both the database and the vhost. */
    name,
    stores,
    databaseUrl,
    amqpUrl,
    env,
    smtp,
    proxy,
    proxyTo,
    api,
    operator,
    support: clientOf('operator-api', KEYS.support),
    services,
    start,
    /** The first running process that holds this service. */
    processOf,
    get worker() {
      return processOf('notification-worker');
    },
    /** Runs a command with this system's settings, and OPERATOR_URL and OPERATOR_KEY. */
    cli(args: string[], more: Env = {}, how?: Parameters<typeof runCli>[2]) {
      const OPERATOR_URL = services.some((service) => service.urlOf('operator-api')) ? operator.url : undefined;
      return runCli(args, { ...env, OPERATOR_URL, OPERATOR_KEY: KEYS.operator, ...more }, how);
    },
    sql: <Row = any>(text: string, values?: unknown[]) => query<Row>(databaseUrl, text, values),
    /** A connection of its own, for a test that holds a lock. */
    async connect() {
      const client = new pg.Client(databaseUrl).on('error', () => {});
      await client.connect();
      cleanups.push(() => client.end());
      return client;
    },
    channel,
    /** Publishes as another producer would. A string or bytes go as they are. */
    publish: (event: any, properties: Options.Publish = {}, routingKey: string = event.type ?? 'order.confirmed') =>
      withChannel((opened) => {
        const body = Buffer.from(typeof event === 'string' || Buffer.isBuffer(event) ? event : JSON.stringify(event));
        opened.publish(EXCHANGE, routingKey, body, properties);
        return opened.waitForConfirms();
      }),
    /** `messageCount`, which leaves out unacked messages, and `consumerCount`. */
    queue: (queue = QUEUE) => withChannel((opened) => opened.checkQueue(queue)),
    /** Sets a queue's policy, such as `{ 'max-length': 1 }`; `null` removes it. */
    setPolicy(definition: object | null, queue = QUEUE) {
      const path = `policies/${name}/${queue}`;
      if (!definition) return manage(stores, 'DELETE', path);
      return manage(stores, 'PUT', path, { pattern: `^${queue}$`, definition, 'apply-to': 'queues' });
    },
    /** Places a new order, repeats it after a 503 as a shop would, insists on a 201 and returns what was sent. */
    async placeOrder(fields?: Record<string, any>) {
      const order = anOrder(fields);
      let answer = await api.post('/v1/orders', order);
      if (answer.status === 503) {
        await until(async () => {
          answer = await api.post('/v1/orders', order);
          return answer.status !== 503;
        });
      }
      const { status, text } = answer;
      if (status !== 201) throw new Error(`The order was answered with ${status}: ${text}`);
      return order;
    },
    notification,
    /** Waits until the operator API shows the notification in this state, and returns it. */
    reaches: (id: string, state: string, timeout?: number) =>
      until(
        async () => {
          const found = await notification(id);
          if (found?.state !== state) throw new Error(`It is ${found?.state}; last error: ${found?.lastError}`);
          return found;
        },
        { timeout, what: `${id} to be ${state}` },
      ),
    /** The last lines of each process. */
    logs: (lines = 40) =>
      services.map((service) => [`--- ${service.command}`, ...service.lines.slice(-lines)].join('\n')).join('\n'),
    /** Runs when the system stops. */
    defer: (cleanup: () => unknown) => void cleanups.push(cleanup),
    stop,
  };

  try {
    await Promise.all((options.services ?? ['serve']).map((command) => start(command, {}, { ready: options.ready })));
  } catch (error) {
    await stop();
    throw new Error(`The system did not start.\n${system.logs()}`, { cause: error });
  }
  return system;
}

export type System = Awaited<ReturnType<typeof createSystem>>;
