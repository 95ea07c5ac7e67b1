import { type Orm, runPrepared } from '../pool.ts';
import { byId, columnsOf, tally } from '../sql.ts';

/** A notification as whoever acts on it saw it. If its revision has moved on, the action passes it by. */
export type Target = { id: string; revision: number };
export type Deed = { by: string; note?: string };

const TARGETS = `unnest($1::text[], $2::int[]) t(id, revision)`;
const UNCHANGED = `u.id = any($1) and u.id = t.id and u.revision = t.revision and not u.erased`;
const OFF_THE_LIST = `revision = u.revision + 1, reason = null, cause_group = null, claim_token = null`;
const noted = (action: string): string => `
  insert into history (notification_id, action, by, detail) select id, '${action}', $3, $4 from changed
  returning notification_id as id`;

const statements = {
  replay: `
    with changed as (
      update unsent u set ${OFF_THE_LIST}, state = 'queued', retries = 0, resent_as = null, due_at = now()
      from ${TARGETS} where ${UNCHANGED} and u.digest is not null returning u.id),
    handed_on as (insert into outbox (notification_id) select id from changed)
    ${noted('replayed')}`,
  discard: `
    with changed as (
      update unsent u set ${OFF_THE_LIST}, state = 'discarded' from ${TARGETS} where ${UNCHANGED} returning u.id)
    ${noted('discarded')}`,
  'mark-sent': `
    with changed as (
      delete from unsent u using ${TARGETS} where ${UNCHANGED} returning u.id, u.claimed_at, u.attempts, u.subject),
    processed as (insert into processed_ids (id) select id from changed on conflict do nothing),
    receipt as (insert into receipts (id, claimed_at, attempts, subject) select * from changed),
    counted as (${tally('sent', 'changed')})
    ${noted('marked_sent')}`,
};

/** Applies an operator's action, with its history and outbox rows, and returns the ids that it changed. */
export async function applyAction(
  orm: Orm,
  action: keyof typeof statements,
  targets: Target[],
  deed: Deed,
): Promise<string[]> {
  const values = [...columnsOf(targets.toSorted(byId), 'id', 'revision'), deed.by, deed.note];
  // Unnamed, so that it is planned for the table as it is now.
  const rows = await runPrepared<{ id: string }>(orm, { name: '', text: statements[action] }, values);
  return rows.map((row) => row.id);
}
