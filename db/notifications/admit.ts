import type { Verdict } from '../../domain/states.ts';
import { groupCommit } from '../group-commit.ts';
import type { Database } from '../pool.ts';
import { underPrefix, WAITING } from '../sql.ts';
import type { EventRecord } from './record.ts';
import { type InvalidRecord, storeEvents } from './store.ts';

export type Arrival = {
  record: EventRecord | InvalidRecord;
  /** The service published it, so its notification is stored unless the database was restored. */
  own: boolean;
};

/** A notification that may be claimed, as it is stored now. */
export type Waiting = {
  id: string;
  revision: number;
  digest: string;
  retries: number;
  recipient: string;
  event: string;
  createdAt: Date;
  resentAs: Verdict['resentAs'] | null;
  sinceClaimMs: number | null;
  /** How long to stand back for an earlier mail of the same order. */
  standBackMs: number | null;
};

// Standing back for a quarter of the time already waited is prompt for a short wait and cheap for a long one.
const read = {
  name: 'read waiting',
  text: `
    with recorded_elsewhere as (
      delete from unsent u using processed_ids p where u.id = any($1::text[]) and p.id = u.id returning u.id)
    select n.id, u.id is not null as waiting, u.revision, u.digest, u.retries, n.recipient,
      case when u.id is not null then n.event end as event,
      n.created_at as "createdAt", u.resent_as as "resentAs",
      extract(epoch from now() - u.claimed_at)::float8 * 1000 as "sinceClaimMs",
      case
        when u.id is null or n.type = 'order.confirmed' or n.id like '%~%' then null
        when exists (
          select from unsent earlier
          where ${underPrefix('earlier.id', 'o.prefix')} and earlier.id not like '%~%'
            and earlier.state in ('queued', 'sending', 'retrying')
            and (earlier.id = o.prefix || 'order.confirmed'
                 or (earlier.occurred_at, earlier.arrival) < (u.occurred_at, u.arrival)))
          then least(greatest(o.age_ms / 4, 100), 10000)
        when o.age_ms < 2000 and not exists (select from notifications c where c.id = o.prefix || 'order.confirmed')
          then 2000 - o.age_ms
      end as "standBackMs"
    from notifications n
    left join unsent u on u.id = n.id and ${WAITING} and u.id not in (select id from recorded_elsewhere)
    cross join lateral (
      select split_part(n.id, ':', 1) || ':' as prefix,
        extract(epoch from now() - n.created_at)::float8 * 1000 as age_ms) o
    where n.id = any($1::text[])`,
};

/**
 * Makes sure that a message's event is stored, and returns its notification if that is waiting to be sent. It asks for
 * an arrival only when its turn has come, so that a burst of large messages is never in memory parsed.
 */
export function createAdmit(db: Database): (arrival: () => Arrival) => Promise<Waiting | undefined> {
  async function readRows(arrivals: Arrival[]): Promise<Map<string, Waiting & { waiting: boolean }>> {
    if (arrivals.length === 0) return new Map();
    const rows = await db.prepared<Waiting & { waiting: boolean }>(read, [arrivals.map(({ record }) => record.id)]);
    return new Map(rows.map((row) => [row.id, row]));
  }

  return groupCommit(
    async (group: (() => Arrival)[]) => {
      const arrivals = group.map((arrival) => arrival());
      const stored = await readRows(arrivals.filter((arrival) => arrival.own));
      const unknown = arrivals.filter(({ record }) => !stored.has(record.id));
      if (unknown.length > 0) {
        const records = unknown.map(({ record }) => record);
        await db.hotTransaction((orm) => storeEvents(orm, records, { noteDifferences: true }));
      }
      const admitted = await readRows(unknown);
      return arrivals.map(({ record }) => {
        const row = stored.get(record.id) ?? admitted.get(record.id);
        return row?.waiting ? row : undefined;
      });
    },
    {
      keysOf: (arrival) => [arrival().record.id],
      bytesOf: (arrival) => {
        const { record } = arrival();
        return 'event' in record ? record.event.length : record.raw.length;
      },
    },
  );
}
