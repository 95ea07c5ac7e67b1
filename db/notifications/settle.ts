import { causeGroup } from '../../domain/cause.ts';
import type { Verdict } from '../../domain/states.ts';
import { groupCommit } from '../group-commit.ts';
import type { Database } from '../pool.ts';
import { byId, columnsOf, tally, WAITING } from '../sql.ts';
import type { Ticket } from './progress.ts';

export type Settlement = Pick<Ticket, 'id' | 'token'> & Partial<Ticket> & Verdict;

// Two guards. The token ends this try's own claim, also late, and nobody else's. The revision covers a try that has
// no claim; raising it also defeats a claim that is still on its way.
const settle = {
  name: 'settle',
  text: `
    with settled as (
      update unsent u
      set revision = u.revision + 1,
        state = case when u.erased then 'discarded' else v.state end,
        reason = case when not u.erased then v.reason end,
        cause_group = case when not u.erased then v.cause_group end,
        last_error = case when not u.erased then coalesce(v.error, u.last_error) end,
        attempts = u.attempts + v.spends_attempt::int - (u.claim_token is not null)::int,
        retries = u.retries + (v.state = 'retrying')::int,
        due_at = case when v.state = 'queued' then least(u.due_at, now())
                      else now() + coalesce(v.delay_ms, 0) * interval '1 ms' end,
        claim_token = case when v.state = 'in_doubt' then u.claim_token end,
        resent_as = coalesce(v.resent_as, u.resent_as)
      from unnest($1::text[], $2::uuid[], $3::int[], $4::text[], $5::text[], $6::text[], $7::text[], $8::text[],
                  $9::boolean[], $10::float8[], $11::text[])
        v(id, token, revision, digest, state, reason, cause_group, error, spends_attempt, delay_ms, resent_as)
      where u.id = v.id and (
        (u.claim_token = v.token and u.state <> v.state)
        or (u.revision = v.revision and u.digest = v.digest and ${WAITING}))
      returning u.id, u.state, u.due_at, u.last_error, v.error is not null as eventful, v.resent_as),
    handed_on as (
      insert into outbox (notification_id, due_at)
      select id, due_at from settled where state in ('queued', 'retrying')),
    noted as (
      insert into history (notification_id, action, detail)
      select id, case when resent_as is null then state else 'resent_in_doubt' end, last_error
      from settled where eventful),
    counted as (${tally('failed', 'settled where eventful')})
    select id from settled`,
};

/** Ends a try that did not end in `250`. False if the notification had moved on, and nothing changed. */
export function createSettle(db: Database): (settlement: Settlement) => Promise<boolean> {
  return groupCommit(
    async (settlements: Settlement[]) => {
      const rows = settlements
        .map((row) => ({ ...row, group: row.reason && causeGroup(row.reason, row.error ?? '') }))
        .sort(byId);
      const changed = await db.prepared<{ id: string }>(
        settle,
        columnsOf(
          rows,
          'id',
          'token',
          'revision',
          'digest',
          'state',
          'reason',
          'group',
          'error',
          'spendsAttempt',
          'delayMs',
          'resentAs',
        ),
      );
      const ids = new Set(changed.map((row) => row.id));
      return settlements.map(({ id }) => ids.has(id));
    },
    { keysOf: ({ id }) => [id] },
  );
}
