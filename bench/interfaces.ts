import { connect } from 'amqplib';
import { Command } from 'commander';
import { chromium } from 'playwright-core';
import { EXCHANGE } from '../broker/topology.ts';
import { run } from '../cli/dev/daemon.ts';
import { allOnPath } from '../cli/dev/files.ts';
import { Connection, openConnections, orderRequest, request, sendAll } from './parts/client.ts';
import { countFlag, subsetFlag } from './parts/flags.ts';
import { numbersOf, sampleEvent, sampleOrder } from './parts/orders.ts';
import { BIN, cpuProfFlag, OPERATOR_KEY, type Ours, startOurs } from './parts/ours.ts';
import type { Row } from './parts/report.ts';
import { type Parts, runParts } from './parts/run-parts.ts';
import type { Stores } from './parts/stores.ts';
import { newOrders, perSecond } from './parts/system.ts';
import { timeEach } from './parts/timing.ts';
import { peakRssMiB } from './parts/usage.ts';

const parts: Parts = {
  http: {
    title: 'The order API: ms to the answer one at a time, and the rate with its mail on 64 connections',
    measure: onOurs(http),
  },
  events: { title: "Another producer's events: ms to the mail one at a time, and the rate", measure: onOurs(events) },
  console: { title: "The console's first load, in a fresh browser profile: ms", measure: onOurs(consoleLoad) },
  starts: { title: 'Starts: ms until a command has ended or a service is ready', measure: onOurs(starts) },
};

const flags = new Command('npm run bench:interfaces --')
  .description('Times each way into the service, with the smallest and the largest input.')
  .addOption(subsetFlag('--parts <parts>', Object.keys(parts)))
  .addOption(countFlag('--small <n>', 'calls with 1 item, for the rate; a quarter as many more for the times', 4000))
  .addOption(countFlag('--large <n>', 'the same with 1,000 items', 128))
  .addOption(countFlag('--starts <n>', 'starts of each command and service, and loads of the console', 5))
  .addOption(cpuProfFlag)
  .parse()
  .opts<{ parts: string[]; small: number; large: number; starts: number; cpuProf?: boolean }>();

const sizes = [
  { items: 1, count: flags.small },
  { items: 1000, count: flags.large },
];

function onOurs(measure: (ours: Ours, stores: Stores) => Promise<Row[]>): Parts[string]['measure'] {
  return async (stores) => {
    const ours = await startOurs(stores, flags);
    const rows = await measure(ours, stores);
    await ours.stop();
    return rows;
  };
}

const pathOf = (order: number): string => `/v1/orders/${sampleOrder(order).id}`;

function shipRequest(order: number, items: number): Buffer {
  const contents = Array.from({ length: items }, (_, line) => ({ title: `Volume ${line + 1}`, quantity: 1 }));
  return request('POST', `${pathOf(order)}/ship`, { carrier: 'DHL', trackingNumber: `JD${order}`, items: contents });
}

/** In the order of an order's life: each call works on the orders that the first one placed. */
const calls: { name: string; mails: number; requestOf: (order: number, items: number) => Buffer }[] = [
  { name: 'place an order', mails: 1, requestOf: orderRequest },
  { name: 'repeat it', mails: 0, requestOf: orderRequest },
  { name: 'get it', mails: 0, requestOf: (order) => request('GET', pathOf(order)) },
  { name: 'ship it', mails: 1, requestOf: shipRequest },
  { name: 'repeat the shipment', mails: 0, requestOf: shipRequest },
  {
    name: 'cancel it',
    mails: 1,
    requestOf: (order) => request('POST', `${pathOf(order)}/cancel`, { reason: 'Asked' }),
  },
];

async function http(ours: Ours): Promise<Row[]> {
  const { api, sink } = ours;
  const worker = await ours.startWorker();
  const rows: Row[] = [];
  for (const { items, count } of sizes) {
    const [together, alone] = [numbersOf(newOrders(count)), numbersOf(newOrders(Math.ceil(count / 4)))];
    for (const { name, mails, requestOf } of calls) {
      const requests = together.map((order) => requestOf(order, items));
      const connections = await openConnections(api.port);
      const [mailsBefore, began] = [sink.mails, performance.now()];
      await sendAll(connections, requests);
      await sink.reach(mailsBefore + mails * count);
      const rate = perSecond(count, performance.now() - began);

      const connection = await new Connection(api.port).opened();
      const times = await timeEach(
        alone.map((order) => requestOf(order, items)),
        (bytes) => connection.send(bytes),
      );
      connection.close();
      await sink.reach(mailsBefore + mails * (count + alone.length));
      const memory = { 'API peak MiB': peakRssMiB(api.pid), 'worker peak MiB': peakRssMiB(worker.pid) };
      rows.push({ call: name, items, ...times, 'a second': rate, ...memory });
    }
  }
  return rows;
}

async function events(ours: Ours, stores: Stores): Promise<Row[]> {
  const { sink } = ours;
  const worker = await ours.startWorker();
  const broker = await connect(stores.rabbitMq.url, { noDelay: true });
  const channel = await broker.createChannel();
  async function mail(bodies: Buffer[]): Promise<void> {
    const expected = sink.mails + bodies.length;
    for (const body of bodies) channel.publish(EXCHANGE, 'order.confirmed', body, { persistent: true });
    await sink.reach(expected);
  }

  const rows: Row[] = [];
  for (const { items, count } of sizes) {
    const orders = newOrders(count + Math.ceil(count / 4));
    const bodies = numbersOf(orders).map((order) => sampleEvent(order, items));
    const began = performance.now();
    await mail(bodies.slice(0, count));
    const rate = perSecond(count, performance.now() - began);
    const times = await timeEach(bodies.slice(count), (body) => mail([body]));
    sink.assertOneMailEach(orders);
    rows.push({
      event: 'order.confirmed',
      items,
      ...times,
      'a second': rate,
      'worker peak MiB': peakRssMiB(worker.pid),
    });
  }
  await broker.close();
  return rows;
}

async function consoleLoad(ours: Ours): Promise<Row[]> {
  const [executablePath] = allOnPath('chromium');
  if (!executablePath) return [{ page: 'not measured: chromium is not on PATH' }];
  const operator = await ours.startService('operator');
  const browser = await chromium.launch({ executablePath });
  try {
    const pages = await Promise.all(Array.from({ length: flags.starts }, () => browser.newPage()));
    const times = await timeEach(pages, async (page) => {
      await page.goto(`http://127.0.0.1:${operator.port}/`);
      await page.locator('input').first().waitFor();
    });
    return [{ page: 'until it asks for the key', ...times }];
  } finally {
    await browser.close();
  }
}

async function starts(ours: Ours, stores: Stores): Promise<Row[]> {
  const tries = Array.from({ length: flags.starts });
  const operator = await ours.startService('operator');
  const env = { ...ours.env, OPERATOR_URL: `http://127.0.0.1:${operator.port}`, OPERATOR_KEY: OPERATOR_KEY };
  const rows: Row[] = [];
  for (const service of ['api', 'operator', 'worker'] as const) {
    rows.push({ start: `bookstore ${service}`, ...(await timeEach(tries, () => ours.startService(service))) });
  }
  const node = (...args: string[]): Promise<unknown> => run(process.execPath, args, { env, cwd: stores.dir });
  for (const command of ['--help', 'status', 'migrate']) {
    rows.push({ start: `bookstore ${command}`, ...(await timeEach(tries, () => node(BIN, command))) });
  }
  return [...rows, { start: 'node alone', ...(await timeEach(tries, () => node('--eval', '0'))) }];
}

await runParts('interfaces', parts, flags);
