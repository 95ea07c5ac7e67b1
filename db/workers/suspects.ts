import { and, eq, ne, not, or } from 'drizzle-orm';
import type { Database } from '../pool.ts';
import { suspects } from '../schema.ts';

/** True while another worker's try has neither ended nor been judged. */
export async function isAnotherTrying(db: Database, workerId: string): Promise<boolean> {
  const open = and(ne(suspects.workerId, workerId), not(suspects.convicted));
  return (await db.query((orm) => orm.$count(suspects, open))) > 0;
}

/** Notes that this worker is about to try the message, unless an earlier note stands. */
export async function noteSuspect(
  db: Database,
  id: string,
  workerId: string,
): Promise<'noted' | 'convicted' | 'taken'> {
  const [note] = await db.query((orm) =>
    orm.insert(suspects).values({ id, workerId }).onConflictDoUpdate({ target: suspects.id, set: { id } }).returning(),
  );
  if (note?.convicted) return 'convicted';
  return note?.workerId === workerId ? 'noted' : 'taken';
}

/** The try has ended, or the conviction is recorded. A worker that was wrongly taken for dead clears its note too. */
export async function clearSuspect(db: Database, id: string, workerId: string): Promise<void> {
  const ours = or(eq(suspects.workerId, workerId), suspects.convicted);
  await db.query((orm) => orm.delete(suspects).where(and(eq(suspects.id, id), ours)));
}
