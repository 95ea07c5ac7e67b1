import type { DoubtPolicy } from '../../domain/states.ts';
import { DatabaseUnavailable } from '../errors.ts';
import { groupCommit } from '../group-commit.ts';
import type { Database } from '../pool.ts';
import { byId, columnsOf, tally, WAITING } from '../sql.ts';
import { SILENCE_MS } from '../workers/heartbeat.ts';

/** The notification as a worker read it, and the random token under which that worker tries it. */
export type Ticket = { id: string; revision: number; digest: string; token: string };
type Claim = Ticket & { subject: string; onDoubt: DoubtPolicy };
type Sent = { id: string; recipient: string; reply: string };

export type Progress = {
  /** True if the mail is now this worker's to send. */
  claim: (claim: Claim) => Promise<boolean>;
  /** Records a `250`, whatever the state: the id, the receipt and the end of the claim, in one transaction. */
  recordSent: (sent: Sent) => Promise<unknown>;
};

// A worker counts as alive for its own claims a little shorter than for its judges, so every claim has a worker row.
const progress = {
  name: 'claim and record',
  text: `
    with sent as (
      delete from unsent u using unnest($1::text[], $2::text[], $3::text[]) s(id, recipient, reply)
      where u.id = s.id
      returning u.id, u.claimed_at, u.attempts, u.subject,
        case when not u.erased then s.recipient end as recipient, case when not u.erased then s.reply end as reply),
    processed as (insert into processed_ids (id) select unnest($1::text[]) on conflict do nothing),
    receipt as (
      insert into receipts (id, claimed_at, attempts, subject, recipient, smtp_response) select * from sent),
    counted as (${tally('sent', 'sent')})
    update unsent u
    set state = 'sending', revision = u.revision + 1, attempts = u.attempts + 1, subject = c.subject,
      claim_token = c.token, claimed_by = $10, on_doubt = c.on_doubt,
      claimed_at = case when u.resent_as is null then now() else u.claimed_at end
    from unnest($4::text[], $5::int[], $6::text[], $7::uuid[], $8::text[], $9::text[])
      c(id, revision, digest, token, subject, on_doubt)
    where u.id = c.id and u.revision = c.revision and u.digest = c.digest and ${WAITING}
      and (select true from processed_ids p where p.id = c.id) is null
      and exists (select from workers where id = $10 and seen_at > now() - interval '${SILENCE_MS - 1000} ms')
      and not exists (select from control where id and paused)
    returning u.id`,
};

/**
 * Claims and results share one queue and one statement. That halves the commits, and a connection's next claim is
 * never committed before its last result, so a crash leaves at most one mail in doubt for each connection.
 */
export function createProgress(db: Database, workerId: string): Progress {
  // Results that met an outage ride along with the next statement, so that no claim overtakes them while they retry.
  let unanswered: Sent[] = [];
  const write = groupCommit(
    async (steps: (Claim | Sent)[]) => {
      const owed = unanswered.filter(({ id }) => !steps.some((step) => step.id === id && 'reply' in step));
      unanswered = [];
      const sent = [...owed, ...steps.filter((step) => 'reply' in step)].sort(byId);
      const claims = steps
        .filter((step) => 'token' in step)
        .filter((claim) => !owed.some(({ id }) => id === claim.id))
        .sort(byId);
      const rows = await db
        .prepared<{ id: string }>(progress, [
          ...columnsOf(sent, 'id', 'recipient', 'reply'),
          ...columnsOf(claims, 'id', 'revision', 'digest', 'token', 'subject', 'onDoubt'),
          workerId,
        ])
        .catch((error: unknown) => {
          if (error instanceof DatabaseUnavailable) unanswered = sent;
          throw error;
        });
      const claimed = new Set(rows.map((row) => row.id));
      return steps.map((step) => claimed.has(step.id));
    },
    { keysOf: (step) => [step.id] },
  );
  return { claim: write, recordSent: write };
}
