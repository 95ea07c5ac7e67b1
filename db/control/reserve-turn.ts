import { groupCommit } from '../group-commit.ts';
import type { Database } from '../pool.ts';

const reserve = {
  name: 'reserve turns',
  text: `
    insert into control (next_send_at) values (now() + $1::float8 * interval '1 ms')
    on conflict (id) do update set next_send_at = greatest(control.next_send_at, now()) + $1 * interval '1 ms'
    returning extract(epoch from next_send_at - now())::float8 * 1000 - $1 as "firstInMs"`,
};

/** Reserves the next free turn to send, across all workers, and returns the milliseconds until it comes. */
export function createReserveTurn(db: Database, perSecond: number): () => Promise<number> {
  const spacingMs = 1000 / perSecond;
  const reserveOne = groupCommit(async (turns: null[]) => {
    const [row] = await db.prepared<{ firstInMs: number }>(reserve, [turns.length * spacingMs]);
    return turns.map((_, index) => Math.max(0, (row?.firstInMs ?? 0) + index * spacingMs));
  });
  return () => reserveOne(null);
}
