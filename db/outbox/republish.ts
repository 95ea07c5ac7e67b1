import { and, eq, inArray, lt, notExists, sql } from 'drizzle-orm';
import type { Database } from '../pool.ts';
import { outbox, unsent } from '../schema.ts';
import { inMs } from '../sql.ts';

/** Writes an outbox row for whatever has waited for `waitedMs` without one, and returns how many. */
export function republishWaiting(db: Database, waitedMs: number): Promise<number> {
  return db.transaction(async (orm) => {
    // Every worker notices the same loss; one at a time, the later ones find the rows of the first.
    await orm.execute(sql`select pg_advisory_xact_lock(hashtext('bookstore republish'))`);
    const lost = orm
      .select({ id: unsent.id })
      .from(unsent)
      .where(
        and(
          inArray(unsent.state, ['queued', 'retrying']),
          lt(unsent.dueAt, inMs(-waitedMs)),
          notExists(orm.select().from(outbox).where(eq(outbox.notificationId, unsent.id))),
        ),
      )
      .orderBy(unsent.arrival);
    const { rowCount } = await orm.execute(sql`insert into ${outbox} (notification_id) ${lost}`);
    return rowCount ?? 0;
  });
}
