import { type Orm, runPrepared } from '../pool.ts';

export type OrderLock = { correctedEmail: string | null; erased: boolean };

const lock = {
  name: 'lock orders',
  text: `
    insert into orders (id) select distinct id collate "C" from unnest($1::text[]) id order by 1
    on conflict (id) do update set erased_at = orders.erased_at
    returning id, corrected_email as "correctedEmail", erased_at is not null as erased`,
};

/** Locks orders until the transaction ends, creating those that are new. */
export async function lockOrders(orm: Orm, ids: string[]): Promise<Map<string, OrderLock>> {
  const rows = await runPrepared<OrderLock & { id: string }>(orm, lock, [ids]);
  return new Map(rows.map((row) => [row.id, row]));
}
