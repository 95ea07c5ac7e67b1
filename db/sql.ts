import { type SQL, sql } from 'drizzle-orm';
import type { PgColumn } from 'drizzle-orm/pg-core';
import { orderPrefix } from '../domain/id.ts';
import { notifications } from './schema.ts';

export const now: SQL = sql`now()`;

export function inMs(milliseconds: number): SQL {
  return sql`now() + ${milliseconds} * interval '1 millisecond'`;
}

/** One array parameter, however many values. */
export function anyOf(column: PgColumn, values: readonly (string | number)[]): SQL {
  return sql`${column} = any(${sql.param(values)})`;
}

/** The ids under an order's prefix, as a range that the primary key can serve: `;` follows the prefix's `:`. */
export function underPrefix(id: string, prefix: string): string {
  return `(${id} > ${prefix} and ${id} < left(${prefix}, -1) || ';')`;
}

/** The same range for one known order, in a query that drizzle builds. */
export function ofOrder(orderId: string): SQL {
  const prefix = orderPrefix(orderId);
  const { id } = notifications;
  return sql`(${id} >= ${prefix} and ${id} < ${`${prefix.slice(0, -1)};`} and ${notifications.orderId} = ${orderId})`;
}

/** Writers lock rows in this order, so that two of them never wait for each other. */
export function byId(a: { id: string }, b: { id: string }): number {
  return a.id < b.id ? -1 : 1;
}

/** Rows as one array for each field, which is what `unnest` takes. */
export function columnsOf<Row>(rows: Row[], ...fields: (keyof Row)[]): unknown[][] {
  return fields.map((field) => rows.map((row) => row[field]));
}

/** The condition under which the `unsent` row `u` may be claimed. */
export const WAITING = `(u.state = 'queued' or (u.state = 'retrying' and u.due_at <= now()::timestamptz(3)))`;

/** A statement that adds the number of `rows` to this minute's tally. */
export function tally(column: 'sent' | 'failed', rows: string): string {
  return `insert into tallies (minute, writer, ${column})
    select date_trunc('minute', now()), pg_backend_pid(), count(*) from ${rows} having count(*) > 0
    on conflict (minute, writer) do update set ${column} = tallies.${column} + excluded.${column}`;
}
