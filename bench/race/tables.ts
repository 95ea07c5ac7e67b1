import { printTable, progress } from '../parts/report.ts';
import type { Throughput } from '../parts/system.ts';
import type { Damage } from './kills.ts';
import { type Latency, STEADY_RATE } from './latency.ts';

export type Standing = {
  name: string;
  label: string;
  /** The medians of `rounds`. */
  throughput?: Throughput;
  latency?: Latency;
  damage?: Damage;
  rounds: { throughput: Throughput[]; latency: Latency[] };
};

export function printSpeed(standings: Standing[]): void {
  const ours = standings.find(({ name }) => name === 'ours')?.throughput;
  const timed = standings.flatMap(({ throughput, ...rest }) => (throughput ? [{ ...rest, ...throughput }] : []));
  if (timed.length > 0) {
    printTable(
      'Orders a second, from HTTP request to mail accepted',
      standings.map(({ label, throughput, rounds }) => ({
        contender: label,
        median: throughput?.ordersPerSecond,
        lowest: Math.min(...rounds.throughput.map((round) => round.ordersPerSecond)),
        highest: Math.max(...rounds.throughput.map((round) => round.ordersPerSecond)),
        'ours / this': ours && throughput && `${(ours.ordersPerSecond / throughput.ordersPerSecond).toFixed(2)}×`,
        'bytes a mail': throughput?.mailBytes,
      })),
    );
    printTable(
      'CPU µs an order, and peak resident MiB',
      standings.map(({ label, throughput }) => ({
        contender: label,
        API: throughput?.apiCpu,
        worker: throughput?.workerCpu,
        Postgres: throughput?.postgresCpu,
        broker: throughput?.brokerCpu,
        'client and sink': throughput?.harnessCpu,
        'API MiB': throughput?.apiRss,
        'worker MiB': throughput?.workerRss,
      })),
    );
  }
  for (const { label, mailBytes } of timed) {
    if (ours && Math.abs(mailBytes / ours.mailBytes - 1) > 0.05) {
      progress(`\nThe mail of ${label} differs from ours by over 5% in size: adjust bench/peers/template.ts.`);
    }
  }
  if (standings.some(({ latency }) => latency)) {
    printTable(
      `Milliseconds from request to mail at ${STEADY_RATE} orders a second`,
      standings.map(({ label, latency }) => ({ contender: label, ...latency })),
    );
  }
}

export function printDamage(title: string, standings: Standing[]): void {
  printTable(
    title,
    standings.map(({ label, damage }) => ({
      contender: label,
      duplicates: damage?.duplicates,
      unsent: damage?.unsent,
      listed: damage?.listed,
      'unsent and not listed': damage?.unsentAndUnlisted ?? damage?.unsent,
    })),
  );
}
