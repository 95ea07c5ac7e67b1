import { type SQL, sql } from 'drizzle-orm';
import type { PgColumn } from 'drizzle-orm/pg-core';

/** The last item of the page before. */
export type Position = { at: Date; id: string };
export type PageRequest = { limit: number; cursor?: Position };
export type Page<Item> = { items: Item[]; next?: Position };

type Dated = { createdAt: PgColumn; id: PgColumn };

export function newestFirst({ createdAt, id }: Dated): SQL {
  return sql`${createdAt} desc, ${id} desc`;
}

export function olderThan({ createdAt, id }: Dated, cursor: Position | undefined): SQL | undefined {
  return cursor && sql`(${createdAt}, ${id}) < (${cursor.at.toISOString()}, ${cursor.id})`;
}

/** `rows` were read with a limit of one more than asked for, which tells whether another page follows. */
export function pageOf<Row extends { createdAt: Date; id: string | number }>(rows: Row[], limit: number): Page<Row> {
  const last = rows.length > limit ? rows[limit - 1] : undefined;
  return { items: rows.slice(0, limit), next: last && { at: last.createdAt, id: String(last.id) } };
}
