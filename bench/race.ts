import { setTimeout as sleep } from 'node:timers/promises';
import { Command } from 'commander';
import { run } from '../cli/dev/daemon.ts';
import { countFlag, subsetFlag, warmUpFlag } from './parts/flags.ts';
import { cpuProfFlag } from './parts/ours.ts';
import { format, medians, progress, saveResults } from './parts/report.ts';
import { versionsOf, withStores } from './parts/stores.ts';
import { measureThroughput, PROVIDER_DELAY_MS } from './parts/system.ts';
import { CONTENDERS, labelOf, startContender, type Track } from './race/contenders.ts';
import { assess, KILLS, strike } from './race/kills.ts';
import { measureLatency } from './race/latency.ts';
import { printDamage, printSpeed, type Standing } from './race/tables.ts';
import { findNode } from './race/tools.ts';

const flags = new Command('npm run bench --')
  .description('Races this service against what a team would build instead.')
  .addOption(subsetFlag('--only <contenders>', CONTENDERS))
  .addOption(subsetFlag('--parts <parts>', ['throughput', 'latency', 'kills']))
  .addOption(countFlag('--orders <n>', 'timed orders a round', 10_000))
  .addOption(warmUpFlag)
  .addOption(countFlag('--rounds <n>', 'rounds of throughput and latency', 3))
  .addOption(countFlag('--latency-seconds <n>', 'length of the steady load in each round', 5))
  .addOption(countFlag('--kill-orders <n>', 'orders in the kill test', 2000))
  .addOption(countFlag('--settle-seconds <n>', "time to recover from the kills; BullMQ's locks take up to 60", 75))
  .addOption(cpuProfFlag)
  .parse()
  .opts<{
    only: string[];
    parts: string[];
    orders: number;
    warmUp: number;
    rounds: number;
    latencySeconds: number;
    killOrders: number;
    settleSeconds: number;
    cpuProf?: boolean;
  }>();

/** Every round starts each contender afresh, and only one runs at a time. */
async function runRound({ name, label, rounds }: Standing, track: Track): Promise<void> {
  const system = await startContender(name, track);
  const workers = [await system.startWorker()];
  await measureThroughput(system, workers, flags.warmUp);
  if (flags.parts.includes('throughput')) {
    const throughput = await measureThroughput(system, workers, flags.orders);
    progress(`  ${label}: ${format(throughput.ordersPerSecond)} orders a second`);
    rounds.throughput.push(throughput);
  }
  if (flags.parts.includes('latency')) rounds.latency.push(await measureLatency(system, flags.latencySeconds));
  await system.stop();
}

async function raceForSpeed(standings: Standing[], track: Track): Promise<void> {
  for (let round = 0; round < flags.rounds; round++) {
    progress(`Round ${round + 1} of ${flags.rounds}`);
    for (const standing of round % 2 === 0 ? standings : standings.toReversed()) await runRound(standing, track);
  }
  for (const standing of standings) {
    const { throughput, latency } = standing.rounds;
    if (throughput.length > 0) standing.throughput = medians(throughput);
    if (latency.length > 0) standing.latency = medians(latency);
  }
  printSpeed(standings);
}

/** The kills come one contender after another. The waits overlap, since next to nothing runs in them. */
async function raceForSafety(standings: Standing[], track: Track): Promise<void> {
  const waits: Promise<void>[] = [];
  for (const standing of standings) {
    progress(`Killing the worker of ${standing.label}`);
    const system = await startContender(standing.name, track);
    const orders = await strike(system, flags.killOrders);
    waits.push(
      sleep(flags.settleSeconds * 1000).then(async () => {
        standing.damage = await assess(system, orders);
        await system.stop();
      }),
    );
  }
  await Promise.all(waits);
  const test = `${KILLS} SIGKILLs in ${format(flags.killOrders)} orders, with a provider that takes ${PROVIDER_DELAY_MS} ms`;
  printDamage(`Mails ${flags.settleSeconds} s after ${test}`, standings);
}

const node = await findNode();
await withStores(async (stores) => {
  const track = { stores, node, cpuProf: flags.cpuProf };
  const standings = flags.only.map((name) => ({ name, label: labelOf(name), rounds: { throughput: [], latency: [] } }));
  if (flags.parts.some((part) => part !== 'kills')) await raceForSpeed(standings, track);
  if (flags.parts.includes('kills')) await raceForSafety(standings, track);
  const versions = { ...versionsOf(stores), node: (await run(node, ['--version'])).stdout.trim() };
  saveResults('race', { flags, versions, standings });
});
