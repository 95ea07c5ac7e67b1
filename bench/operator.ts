import { setTimeout as sleep } from 'node:timers/promises';
import { Command } from 'commander';
import type { Child } from './parts/child.ts';
import { Connection, orderRequest } from './parts/client.ts';
import { countFlag, subsetFlag } from './parts/flags.ts';
import { numbersOf, type Range } from './parts/orders.ts';
import { ask, type Ours, startOurs } from './parts/ours.ts';
import { percentile, progress, type Row } from './parts/report.ts';
import { type Parts, runParts } from './parts/run-parts.ts';
import { seed } from './parts/seed.ts';
import { query, type Stores } from './parts/stores.ts';
import { newOrders } from './parts/system.ts';
import { peakRssMiB } from './parts/usage.ts';

const NEW_ORDER_EVERY_MS = 100;

const parts: Parts = {
  reads: { title: "The operator's reads, one at a time: ms", measure: onSeeded(reads) },
  replay: {
    title: 'A replay of all dead mail at the default pace, beside ten new orders a second',
    measure: onSeeded(replay),
  },
  erasure: { title: 'An erasure: ms', measure: onSeeded(erasure) },
};

const flags = new Command('npm run bench:operator --')
  .description('Times the operator API on a large database.')
  .addOption(subsetFlag('--parts <parts>', Object.keys(parts)))
  .addOption(countFlag('--sent <n>', 'notifications that are sent', 900_000))
  .addOption(countFlag('--dead <n>', 'notifications that are dead', 100_000))
  .addOption(countFlag('--calls <n>', 'calls of each read', 40))
  .parse()
  .opts<{ parts: string[]; sent: number; dead: number; calls: number }>();

type Seeded = { ours: Ours; operator: Child; sent: Range; dead: Range };
let seeded: Promise<Seeded> | undefined;

/** The parts share one database, because filling it takes longer than they do. */
function onSeeded(measure: (system: Seeded) => Promise<Row[]>): Parts[string]['measure'] {
  return async (stores) => {
    seeded ??= startSeeded(stores);
    return measure(await seeded);
  };
}

async function startSeeded(stores: Stores): Promise<Seeded> {
  const ours = await startOurs(stores);
  progress('Filling the database');
  const ranges = await seed(ours.database.url, { sent: flags.sent, dead: flags.dead });
  await query(
    ours.database.url,
    `insert into tallies select date_trunc('minute', now()) - n * interval '1 minute', 0, 2, 1 from generate_series(1, 8 * 1440) n`,
  );
  return { ours, operator: await ours.startService('operator'), ...(ranges as { sent: Range; dead: Range }) };
}

async function timeCalls(call: string, calls: number, action: () => Promise<unknown>): Promise<Row> {
  const times: number[] = [];
  while (times.length < calls) {
    const began = performance.now();
    await action();
    times.push(performance.now() - began);
  }
  return { call, p50: percentile(times, 50), p95: percentile(times, 95) };
}

async function reads({ operator, sent, dead }: Seeded): Promise<Row[]> {
  const read = async (path: string) => JSON.parse(await ask(operator, path));
  const longAgo = new Date(Date.now() - 280 * 24 * 60 * 60 * 1000).toISOString();
  const values: Record<string, string> = {
    N: String(sent.first + (sent.count >> 1)),
    DEAD: String(dead.first + (dead.count >> 1)),
    OLD: longAgo,
    GROUP: (await read('/v1/dead-letters/groups')).items[0].group,
    DEEP: (await read(`/v1/notifications?limit=1&until=${longAgo}`)).nextCursor,
  };
  const searches = [
    '',
    'limit=500',
    'recipient=Reader{N}@example.com',
    'orderId=order-{N}',
    'reference=A-{N}',
    'state=sent',
    'state=dead',
    'state=queued',
    'type=order.cancelled',
    'type=order.confirmed&state=sent',
    'until={OLD}',
    'since={OLD}&state=retrying',
    'cursor={DEEP}',
  ];
  const workLists = [
    '',
    'group={GROUP}',
    'reason=delivery_limit',
    'state=in_doubt',
    'type=order.shipped',
    'recipient=reader{DEAD}@example.com',
    'cursor={DEEP}',
  ];
  const paths = [
    '/metrics',
    '/v1/status',
    '/v1/activity?range=7d',
    '/v1/notifications/order-{N}:order.confirmed',
    '/v1/notifications/order-{N}:order.confirmed/preview',
    ...searches.map((search) => `/v1/notifications?${search}`),
    ...workLists.map((search) => `/v1/dead-letters?${search}`),
    '/v1/dead-letters/groups',
    '/v1/dead-letters/groups?reason=rejected&type=order.confirmed',
  ];
  const rows: Row[] = [];
  for (const path of paths) {
    const filled = path.replace(/\{(\w+)\}/g, (_, name: string) => values[name] ?? '');
    rows.push(await timeCalls(path.replace(/\?$/, ''), flags.calls, () => ask(operator, filled)));
  }
  const dryRun = () => ask(operator, '/v1/dead-letters/replay', { filter: {}, dryRun: true });
  return [...rows, await timeCalls('dry run of a full replay', flags.calls, dryRun)];
}

async function replay({ ours, operator, dead }: Seeded): Promise<Row[]> {
  const { sink } = ours;
  const worker = await ours.startWorker();
  const connection = await new Connection(ours.api.port).opened();
  const placedAt = new Map<number, number>();
  const memory: number[] = [];
  const mailsBefore = sink.mails;

  const began = performance.now();
  const job = JSON.parse(await ask(operator, '/v1/dead-letters/replay', { filter: {} }));
  const answeredMs = performance.now() - began;
  while (JSON.parse(await ask(operator, `/v1/jobs/${job.id}`)).state === 'running') {
    memory.push(peakRssMiB(operator.pid));
    for (const order of numbersOf(newOrders(1000 / NEW_ORDER_EVERY_MS))) {
      placedAt.set(order, performance.now());
      await Promise.all([connection.send(orderRequest(order)), sleep(NEW_ORDER_EVERY_MS)]);
    }
  }
  await sink.reach(mailsBefore + dead.count + placedAt.size);
  connection.close();
  sink.assertOneMailEach(dead);

  const waits = [...placedAt].map(([order, at]) => sink.firstMailAt(order) - at);
  const figures = {
    'mails replayed, each once': dead.count,
    'ms until the job is answered': answeredMs,
    'seconds until the last mail': (sink.lastMailAt - began) / 1000,
    'new order to mail, p50 ms': percentile(waits, 50),
    'new order to mail, p99 ms': percentile(waits, 99),
    'new order to mail, longest ms': percentile(waits, 100),
    'operator peak MiB after a tenth': memory[Math.floor(memory.length / 10)],
    'operator peak MiB at the end': peakRssMiB(operator.pid),
    'worker peak MiB': peakRssMiB(worker.pid),
  };
  return Object.entries(figures).map(([figure, value]) => ({ figure, value }));
}

async function erasure({ operator, sent }: Seeded): Promise<Row[]> {
  let order = sent.first;
  const eraseNext = async (): Promise<void> => {
    const { orders } = JSON.parse(await ask(operator, '/v1/erasures', { email: `reader${order++}@example.com` }));
    if (orders !== 1) throw new Error(`An erasure found ${orders} orders instead of one.`);
  };
  return [await timeCalls('one customer', 3, eraseNext)];
}

await runParts('operator', parts, flags);
