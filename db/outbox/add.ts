import { groupCommit } from '../group-commit.ts';
import { type Database, type Orm, runPrepared } from '../pool.ts';
import { columnsOf } from '../sql.ts';

type Due = { id: string; delayMs: number };

const add = {
  name: 'add to outbox',
  text: `
    insert into outbox (notification_id, due_at)
    select id, now() + delay_ms * interval '1 ms'
    from unnest($1::text[], $2::float8[]) d(id, delay_ms)`,
};

/** Part of the transaction that made these notifications wait. */
export async function addToOutbox(orm: Orm, ids: string[]): Promise<void> {
  if (ids.length > 0) await runPrepared(orm, add, [ids, ids.map(() => 0)]);
}

/** Takes a waiting notification over from its message, which can then be acked. */
export function createPostpone(db: Database): (due: Due) => Promise<unknown> {
  return groupCommit((rows: Due[]) => db.prepared(add, columnsOf(rows, 'id', 'delayMs')));
}
