import { sql } from 'drizzle-orm';
import { type Database, runPrepared } from '../pool.ts';

export const activityRanges = ['1h', '24h', '7d'] as const;
type Range = (typeof activityRanges)[number];

export type Activity = { bucketSeconds: number; items: { at: Date; sent: number; failed: number }[] };

const shapes: Record<Range, { bucketSeconds: number; buckets: number }> = {
  '1h': { bucketSeconds: 60, buckets: 60 },
  '24h': { bucketSeconds: 900, buckets: 96 },
  '7d': { bucketSeconds: 7_200, buckets: 84 },
};

const read = {
  name: 'read activity',
  text: `
    select at, coalesce(t.sent, 0)::int as sent, coalesce(t.failed, 0)::int as failed
    from (select make_interval(secs => $1::int) as width) bucket,
      generate_series($2::int - 1, 0, -1) back,
      lateral (select date_bin(width, now(), 'epoch') - back * width as at) start,
      lateral (select sum(sent) as sent, sum(failed) as failed from tallies where minute >= at and minute < at + width) t
    order by at`,
};

/** Every bucket of the range, the empty ones too. The last is the one that is still filling. */
export async function readActivity(db: Database, range: Range): Promise<Activity> {
  const { bucketSeconds, buckets } = shapes[range];
  const items = await db.query((orm) => runPrepared<Activity['items'][number]>(orm, read, [bucketSeconds, buckets]));
  return { bucketSeconds, items };
}

/** Merges the writers of each past minute, and all minutes that no chart shows, so that the table stops growing. */
export function rollUpTallies(db: Database): Promise<void> {
  return db.transaction(async (orm) => {
    await orm.execute(sql`select pg_advisory_xact_lock(hashtext('bookstore tallies'))`);
    await orm.execute(sql`
      with merged as (
        delete from tallies
        where minute > 'epoch' and minute < now() - case writer when 0 then interval '8 days' else interval '5 minutes' end
        returning case when minute < now() - interval '8 days' then 'epoch' else minute end as minute, sent, failed)
      insert into tallies (minute, writer, sent, failed)
      select minute, 0, sum(sent), sum(failed) from merged group by minute
      on conflict (minute, writer) do update
      set sent = tallies.sent + excluded.sent, failed = tallies.failed + excluded.failed`);
  });
}
