import { setTimeout as sleep } from 'node:timers/promises';
import { Gauge } from 'prom-client';
import { DatabaseUnavailable } from '../../db/errors.ts';
import { readVitals, type Vitals } from '../../db/notifications/vitals.ts';
import type { Core } from '../../runtime/core.ts';

// Well inside Prometheus's default scrape timeout of 10 s.
const PATIENCE_MS = 3_000;

type Definition = {
  name: string;
  help: string;
  label?: string;
  of: (vitals: Vitals) => number | Record<string, number>;
};

const definitions: Definition[] = [
  { name: 'bookstore_notifications', help: 'Notifications, by state.', label: 'state', of: (vitals) => vitals.counts },
  {
    name: 'bookstore_work_list',
    help: 'Mail that needs an operator, by reason.',
    label: 'reason',
    of: (vitals) => vitals.reasons,
  },
  {
    name: 'bookstore_oldest_waiting_seconds',
    help: 'How long the oldest mail that is due has waited.',
    of: (vitals) => vitals.oldestWaitingSeconds,
  },
  {
    name: 'bookstore_outbox_lag_seconds',
    help: 'How long the oldest outbox row has been due.',
    of: (vitals) => vitals.outboxLagSeconds,
  },
  { name: 'bookstore_workers', help: 'Workers that are alive.', of: (vitals) => vitals.workers },
  { name: 'bookstore_running_jobs', help: 'Bulk jobs that are running.', of: (vitals) => vitals.runningJobs },
  { name: 'bookstore_paused', help: 'Whether sending is paused.', of: (vitals) => Number(vitals.paused) },
];

/** Gauges of the whole system, read from Postgres once for each scrape. Without Postgres they have no samples. */
export function registerMetrics({ db, metrics, log }: Core): void {
  let reading: Promise<Vitals | undefined> | undefined;

  function read(): Promise<Vitals | undefined> {
    reading ??= Promise.race([readVitals(db), sleep(PATIENCE_MS, undefined, { ref: false })])
      .catch((err: unknown) => {
        if (!(err instanceof DatabaseUnavailable)) log.error({ err }, 'reading the metrics failed');
        return undefined;
      })
      .finally(() => {
        reading = undefined;
      });
    return reading;
  }

  for (const { name, help, label, of } of definitions) {
    new Gauge({
      name,
      help,
      labelNames: label ? [label] : [],
      registers: [metrics],
      async collect() {
        const vitals = await read();
        this.reset();
        // A reset leaves a zero in a gauge without labels.
        this.remove({});
        const value = vitals && of(vitals);
        if (typeof value === 'number') this.set(value);
        else for (const [key, count] of Object.entries(value ?? {})) this.set({ [label as string]: key }, count);
      },
    });
  }
}
