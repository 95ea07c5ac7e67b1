import { setTimeout as sleep } from 'node:timers/promises';
import { Command } from 'commander';
import { delayed } from './parts/delay-proxy.ts';
import { countFlag, countsFlag, subsetFlag, warmUpFlag } from './parts/flags.ts';
import { ask, cpuProfFlag, type Ours, type OursOptions, startOurs } from './parts/ours.ts';
import { format, medians, progress, type Row } from './parts/report.ts';
import { type Parts, runParts } from './parts/run-parts.ts';
import { seed } from './parts/seed.ts';
import { query, type Stores } from './parts/stores.ts';
import {
  measureThroughput,
  PROVIDER_DELAY_MS,
  perSecond,
  placeOrders,
  SMTP_CONNECTIONS,
  type Throughput,
} from './parts/system.ts';
import { meterCpu, peakRssMiB } from './parts/usage.ts';

const STORE_DELAY_MS = 5;
const WORKER_COUNTS = [1, 2, 4];

const parts: Parts = {
  backlog: { title: 'Draining a backlog, with peak resident memory', measure: backlogs },
  history: { title: 'An empty database against a full one', measure: history },
  provider: { title: `A provider that takes ${PROVIDER_DELAY_MS} ms`, measure: slowProvider },
  workers: { title: 'More workers on the same cores, with a provider that answers at once', measure: moreWorkers },
  distance: { title: 'A longer round trip to Postgres and RabbitMQ', measure: distance },
  storage: { title: 'Bytes in Postgres for each finished order, with indexes', measure: storage },
  idle: { title: 'An idle system', measure: idle },
};

const flags = new Command('npm run bench:growth --')
  .description('Measures how speed and memory hold up as the job grows.')
  .addOption(subsetFlag('--parts <parts>', Object.keys(parts)))
  .addOption(countFlag('--orders <n>', 'timed orders a round', 10_000))
  .addOption(warmUpFlag)
  .addOption(countFlag('--rounds <n>', 'rounds of history, workers and distance', 3))
  .addOption(countsFlag('--backlogs <n,n>', 'orders placed before the worker starts', [10_000, 100_000, 1_000_000]))
  .addOption(countFlag('--drain <n>', 'the most mails to send of each backlog', 100_000))
  .addOption(countFlag('--old-orders <n>', 'finished orders in the full database', 1_000_000))
  .addOption(countFlag('--seconds <n>', 'length of the provider and idle runs', 10))
  .addOption(cpuProfFlag)
  .parse()
  .opts<{
    parts: string[];
    orders: number;
    warmUp: number;
    rounds: number;
    backlogs: number[];
    drain: number;
    oldOrders: number;
    seconds: number;
    cpuProf?: boolean;
  }>();

/** One row for each case, each on a system of its own. */
async function rowsOf<Case>(
  stores: Stores,
  cases: Case[],
  measure: (ours: Ours, item: Case) => Promise<Row>,
  optionsOf?: (item: Case) => OursOptions,
): Promise<Row[]> {
  const rows: Row[] = [];
  for (const item of cases) {
    const ours = await startOurs(stores, { cpuProf: flags.cpuProf, ...optionsOf?.(item) });
    rows.push(await measure(ours, item));
    await ours.stop();
  }
  return rows;
}

async function medianRate(ours: Ours, workerCount = 1): Promise<Row> {
  const workers = await ours.startWorkers(workerCount);
  await measureThroughput(ours, workers, flags.warmUp * workerCount);
  const rounds: Throughput[] = [];
  while (rounds.length < flags.rounds) rounds.push(await measureThroughput(ours, workers, flags.orders));
  const { ordersPerSecond, postgresCpu, workerCpu } = medians(rounds);
  return { 'orders a second': ordersPerSecond, 'worker µs': workerCpu, 'Postgres µs': postgresCpu };
}

/** The rate at which the sink goes from `from` mails to `to`. */
async function rateBetween({ sink }: Ours, from: number, to: number): Promise<number> {
  await sink.reach(from);
  const began = { mails: sink.mails, at: sink.lastMailAt };
  await sink.reach(to);
  return perSecond(sink.mails - began.mails, sink.lastMailAt - began.at);
}

function backlogs(stores: Stores): Promise<Row[]> {
  // Every backlog is timed over the same mails of a fresh worker, so that all are equally warm.
  const window = Math.min(...flags.backlogs, flags.drain);
  return rowsOf(stores, flags.backlogs, async (ours, size) => {
    progress(`  ${format(size)} orders`);
    const operator = await ours.startService('operator');
    const began = performance.now();
    const orders = await placeOrders(ours, size);
    const accepted = perSecond(size, performance.now() - began);
    for (const path of ['/v1/status', '/v1/notifications?state=queued', '/metrics']) await ask(operator, path);
    const worker = await ours.startWorker();
    const sent = await rateBetween(ours, Math.ceil(window / 3), window);
    await ours.sink.reach(Math.min(size, flags.drain));
    if (ours.sink.tally(orders).duplicates > 0) throw new Error('A mail of the backlog was sent twice.');
    return {
      backlog: size,
      'accepted a second': accepted,
      'sent a second': sent,
      'API MiB': peakRssMiB(ours.api.pid),
      'worker MiB': peakRssMiB(worker.pid),
      'operator MiB': peakRssMiB(operator.pid),
    };
  });
}

function history(stores: Stores): Promise<Row[]> {
  return rowsOf(stores, [0, flags.oldOrders], async (ours, sent) => {
    if (sent > 0) await seed(ours.database.url, { sent });
    return { 'old orders': sent, ...(await medianRate(ours)) };
  });
}

function slowProvider(stores: Stores): Promise<Row[]> {
  return rowsOf(stores, WORKER_COUNTS, async (ours, workers) => {
    const ceiling = perSecond(workers * SMTP_CONNECTIONS, PROVIDER_DELAY_MS);
    const count = ceiling * flags.seconds;
    ours.sink.delayMs = PROVIDER_DELAY_MS;
    const orders = await placeOrders(ours, count);
    // The first and last mails leave while some connections have nothing to do.
    const [rate] = await Promise.all([
      rateBetween(ours, Math.ceil(count * 0.3), Math.ceil(count * 0.9)),
      ours.startWorkers(workers),
    ]);
    await ours.sink.reach(count);
    ours.sink.assertOneMailEach(orders);
    return { workers, 'mails a second': rate, possible: ceiling, '% of possible': (100 * rate) / ceiling };
  });
}

function moreWorkers(stores: Stores): Promise<Row[]> {
  return rowsOf(stores, WORKER_COUNTS, async (ours, workers) => ({ workers, ...(await medianRate(ours, workers)) }));
}

function distance(stores: Stores): Promise<Row[]> {
  const behindProxies: OursOptions = {
    settings: async (databaseUrl) => ({
      DATABASE_URL: await delayed(databaseUrl, STORE_DELAY_MS),
      AMQP_URL: await delayed(stores.rabbitMq.url, STORE_DELAY_MS),
    }),
  };
  return rowsOf(
    stores,
    [0, STORE_DELAY_MS],
    async (ours, delay) => ({ 'added ms': delay, ...(await medianRate(ours)) }),
    (delay) => (delay > 0 ? behindProxies : {}),
  );
}

function storage(stores: Stores): Promise<Row[]> {
  return rowsOf(stores, [flags.orders], async (ours, orders) => {
    const worker = await ours.startWorker();
    await measureThroughput(ours, [worker], orders);
    await worker.stop();
    // The rows that only pass through leave space that later orders reuse.
    await query(ours.database.url, 'vacuum full unsent, outbox');
    const tables = await query<{ name: string; bytes: number }>(
      ours.database.url,
      `select relname as name, pg_total_relation_size(relid) / $1::float8 as bytes
       from pg_stat_user_tables where schemaname = 'public' order by 2 desc`,
      [orders],
    );
    const largest = tables.slice(0, 4).map(({ name, bytes }) => [name, bytes]);
    return {
      'orders placed': orders,
      'all tables': tables.reduce((sum, { bytes }) => sum + bytes, 0),
      ...Object.fromEntries(largest),
    };
  });
}

function idle(stores: Stores): Promise<Row[]> {
  return rowsOf(stores, [flags.seconds], async (ours, seconds) => {
    const [worker, operator] = [await ours.startWorker(), await ours.startService('operator')];
    await measureThroughput(ours, [worker], 100);
    // V8 tidies its heap for some seconds after a start, which is not what idling costs.
    await sleep(seconds * 1000);
    const cpuUsed = meterCpu({
      API: [ours.api.pid],
      worker: [worker.pid],
      operator: [operator.pid],
      ...ours.storePids,
    });
    await sleep(seconds * 1000);
    const { harness: _, ...used } = cpuUsed();
    const shares = Object.entries(used).map(([name, microseconds]) => [name, microseconds / (seconds * 10_000)]);
    return { '': '% of a core', ...Object.fromEntries(shares) };
  });
}

await runParts('growth', parts, flags);
