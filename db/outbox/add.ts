import { groupCommit } from '../group-commit.ts';
import { type Database, type Orm, runPrepared } from '../pool.ts';
import { byId, columnsOf, WAITING } from '../sql.ts';

type Due = { id: string; delayMs: number };

const add = {
  name: 'add to outbox',
  text: 'insert into outbox (notification_id) select unnest($1::text[])',
};

// Mail that stands back for an earlier one of its order is not overdue, and must not raise that alarm.
const postpone = {
  name: 'postpone',
  text: `
    with due as (
      select id, now() + delay_ms * interval '1 ms' as at from unnest($1::text[], $2::float8[]) d(id, delay_ms)),
    standing_back as (
      update unsent u set due_at = now() from due where u.id = due.id and due.at > now() and ${WAITING})
    insert into outbox (notification_id, due_at) select id, at from due`,
};

/** Part of the transaction that made these notifications wait. */
export async function addToOutbox(orm: Orm, ids: string[]): Promise<void> {
  if (ids.length > 0) await runPrepared(orm, add, [ids]);
}

/** Takes a waiting notification over from its message, which can then be acked. */
export function createPostpone(db: Database): (due: Due) => Promise<unknown> {
  return groupCommit((rows: Due[]) => db.prepared(postpone, columnsOf(rows.toSorted(byId), 'id', 'delayMs')));
}
