import type { Child } from './child.ts';
import { API_KEY, openConnections, orderRequest, sendAll } from './client.ts';
import { numbersOf, type Range } from './orders.ts';
import { Sink } from './sink.ts';
import { createDatabase, type Database, type Stores } from './stores.ts';
import { meterCpu, peakRssMiB } from './usage.ts';

export const SMTP_CONNECTIONS = 32;
export const PROVIDER_DELAY_MS = 100;

/** What every contender is given: an empty database, a sink, and the settings that name them. */
export type Ground = { database: Database; sink: Sink; env: Record<string, string> };

export async function prepareGround(stores: Stores): Promise<Ground> {
  const database = await createDatabase(stores);
  const sink = new Sink();
  const env = {
    NODE_ENV: 'production',
    PORT: '0',
    DATABASE_URL: database.url,
    AMQP_URL: stores.rabbitMq.url,
    ORDER_API_KEYS: API_KEY,
    SMTP_URL: await sink.listen(),
    SMTP_CONNECTIONS: String(SMTP_CONNECTIONS),
    MAIL_FROM: 'Corner Books <orders@shop.example>',
  };
  return { database, sink, env };
}

/** A running order API with all that is behind it, except the workers, which a benchmark starts when it wants them. */
export type System = Ground & {
  api: Child;
  /** The process ids of the stores that it uses. */
  storePids: Record<string, number[]>;
  startWorker(): Promise<Child>;
  /** The orders that it shows an operator as unsettled, if it keeps such a list. */
  listedOrders?(): Promise<string[]>;
  stop(): Promise<void>;
};

let nextOrder = 0;

/** Order numbers that this run has not used yet. */
export function newOrders(count: number): Range {
  nextOrder += count;
  return { first: nextOrder - count, count };
}

export type Throughput = { ordersPerSecond: number; mailBytes: number } & Record<string, number>;

/**
 * Times orders from the first request until the sink has the last mail.
 * Fields that end in `Cpu` are µs an order, and those that end in `Rss` are peak MiB.
 */
export async function measureThroughput(system: System, workers: Child[], count: number): Promise<Throughput> {
  const { api, sink, storePids } = system;
  const orders = newOrders(count);
  const requests = numbersOf(orders).map((number) => orderRequest(number));
  const connections = await openConnections(api.port);
  const before = { mails: sink.mails, bytes: sink.bytes };
  const cpuUsed = meterCpu({ api: [api.pid], worker: workers.map(({ pid }) => pid), ...storePids });

  const began = performance.now();
  await sendAll(connections, requests);
  const acceptedAt = performance.now();
  await sink.reach(before.mails + count);
  const cpu = Object.entries(cpuUsed()).map(([name, used]) => [`${name}Cpu`, used / count]);
  sink.assertOneMailEach(orders);

  return {
    ordersPerSecond: perSecond(count, sink.lastMailAt - began),
    acceptedPerSecond: perSecond(count, acceptedAt - began),
    mailBytes: (sink.bytes - before.bytes) / count,
    ...Object.fromEntries(cpu),
    apiRss: peakRssMiB(api.pid),
    workerRss: Math.max(...workers.map(({ pid }) => peakRssMiB(pid))),
  };
}

/** Places orders without waiting for their mail. Each request is made when it is sent, so any number fits in memory. */
export async function placeOrders({ api }: System, count: number): Promise<Range> {
  const orders = newOrders(count);
  function* requests(): Generator<Buffer> {
    for (let index = 0; index < count; index++) yield orderRequest(orders.first + index);
  }
  await sendAll(await openConnections(api.port), requests());
  return orders;
}

export function perSecond(count: number, milliseconds: number): number {
  return (count * 1000) / milliseconds;
}
