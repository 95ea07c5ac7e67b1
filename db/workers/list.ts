import type { Database } from '../pool.ts';
import { type WorkerReport, workers } from '../schema.ts';
import { alive } from './heartbeat.ts';

export type LiveWorker = { id: string; startedAt: Date; seenAt: Date } & WorkerReport;

export async function listWorkers(db: Database): Promise<LiveWorker[]> {
  const rows = await db.query((orm) => orm.select().from(workers).where(alive).orderBy(workers.startedAt));
  return rows.map(({ report, ...worker }) => ({ ...worker, ...report }));
}
