import { eq } from 'drizzle-orm';
import { addAudit } from '../audit/add.ts';
import type { Database, Orm } from '../pool.ts';
import { control } from '../schema.ts';

export async function readPaused(orm: Orm): Promise<boolean> {
  return (await orm.$count(control, eq(control.paused, true))) > 0;
}

export function isPaused(db: Database): Promise<boolean> {
  return db.query(readPaused);
}

/** No claim goes through once a pause is committed. Workers stop taking messages at their next heartbeat. */
export function setPaused(db: Database, paused: boolean, by: string): Promise<void> {
  return db.transaction(async (orm) => {
    await orm.insert(control).values({ paused }).onConflictDoUpdate({ target: control.id, set: { paused } });
    await addAudit(orm, { actor: by, action: paused ? 'pause' : 'resume' });
  });
}
