import { and, eq, isNotNull, type SQL, sql } from 'drizzle-orm';
import type { PgColumn } from 'drizzle-orm/pg-core';
import { readEvent } from '../../domain/event.ts';
import type { Person } from '../notifications/person.ts';
import type { Orm } from '../pool.ts';
import { history, mayNameAnyone, notifications, orders } from '../schema.ts';
import { anyOf } from '../sql.ts';

// A message may weigh 4 MiB.
const ROWS_AT_ONCE = 20;
// 80 MB, so that no statement runs into its timeout however large the table is.
const BLOCKS_AT_ONCE = 10_000;

type Owned = { id: string; orderId: string | null };

export type Traces = {
  /** Notifications that are or were addressed to the person. */
  theirs: Owned[];
  /** Orders whose mail was redirected to the person. */
  orderIds: string[];
  /** Other customers' notifications whose event or unreadable bytes name the person. */
  mentioning: Owned[];
  /** Rows of other customers' history that name the person. */
  historyRows: { id: number; notificationId: string; detail: string | null }[];
};

const { id, orderId, event, raw } = notifications;
const lowered = (text: PgColumn | SQL): SQL => sql`lower(${text} collate "C")`;
const asText = (bytes: PgColumn): SQL => sql`replace(encode(${bytes}, 'escape'), '\\000', '')`;
const isLike = (text: PgColumn | SQL, patterns: string[]): SQL =>
  sql`${lowered(text)} like any(${sql.param(patterns)})`;

/** Takes no lock. Postgres narrows the rows down, and the few that are left are judged here. */
export async function findTraces(orm: Orm, person: Person): Promise<Traces> {
  const theirs = await orm
    .select({ id, orderId })
    .from(notifications)
    .where(anyOf(notifications.recipientKey, person.spellings));
  const corrected = await orm.select().from(orders).where(isNotNull(orders.correctedEmail));
  const orderIds = corrected.filter((order) => person.hasAddress(order.correctedEmail)).map((order) => order.id);
  const traces: Traces = { theirs, orderIds, mentioning: [], historyRows: [] };
  await searchMessages(orm, person, traces);
  await searchHistory(orm, person, traces);
  return traces;
}

async function searchMessages(orm: Orm, person: Person, traces: Traces): Promise<void> {
  const unreadable = await orm
    .select({ id })
    .from(notifications)
    .where(and(isNotNull(raw), isLike(asText(raw), person.likeInBytes)));
  for (const page of pagesOf([...unreadable, ...(await scanEvents(orm, person))])) {
    for (const row of await orm.select({ id, orderId, event, raw }).from(notifications).where(anyOf(id, page))) {
      const owned = { id: row.id, orderId: row.orderId };
      if (isAbout(person, row.event) || isAbout(person, row.raw)) traces.theirs.push(owned);
      else if (person.isNamedIn(row.event) || person.isNamedIn(row.raw)) traces.mentioning.push(owned);
    }
  }
}

/** Any order may name the person, as the recipient of a gift for instance. An index for that would slow every order. */
async function scanEvents(orm: Orm, person: Person): Promise<{ id: string }[]> {
  const { rows } = await orm.execute<{ blocks: number }>(
    sql`select (pg_relation_size('notifications') / current_setting('block_size')::int)::int as blocks`,
  );
  // The pattern is the fast test and the expression the sharp one.
  const mayName = sql`case when ${isLike(event, person.likeInEvent)} then ${lowered(event)} ~ ${person.startOfWord} end`;
  let found: { id: string }[] = [];
  for (let block = 0; block < (rows[0]?.blocks ?? 0); block += BLOCKS_AT_ONCE) {
    const inRange = sql`ctid >= ${`(${block},0)`} and ctid < ${`(${block + BLOCKS_AT_ONCE},0)`}`;
    found = found.concat(await orm.select({ id }).from(notifications).where(and(inRange, mayName)));
  }
  return found;
}

async function searchHistory(orm: Orm, person: Person, traces: Traces): Promise<void> {
  const content = sql`concat_ws(' ', ${history.address}, ${history.event}, ${history.detail}, ${asText(history.raw)})`;
  const noted = await orm
    .select({ id: history.id })
    .from(history)
    .where(and(mayNameAnyone(history), isLike(content, person.likeInBytes)));
  for (const page of pagesOf(noted)) {
    const rows = await orm
      .select({ row: history, orderId })
      .from(history)
      .innerJoin(notifications, eq(id, history.notificationId))
      .where(anyOf(history.id, page));
    for (const { row, orderId } of rows) {
      const { notificationId, detail } = row;
      // A different event under a known id was never sent, so it does not make that order the person's.
      const wasTheirs =
        person.hasAddress(row.address) || (row.action === 'event_corrected' && isAbout(person, row.event));
      if (wasTheirs) traces.theirs.push({ id: notificationId, orderId });
      else if ([row.event, row.raw, detail].some(person.isNamedIn))
        traces.historyRows.push({ id: row.id, notificationId, detail });
    }
  }
}

/** The person is the message's customer, or it names them and is too broken to show that someone else is. */
function isAbout(person: Person, message: string | Buffer | null): boolean {
  if (message === null || !person.isNamedIn(message)) return false;
  const read = readEvent(Buffer.from(message), new Date());
  const customer = read.valid ? read.event.order.customer.email : read.recipient;
  return customer === undefined || person.hasAddress(customer);
}

function* pagesOf<Id>(rows: { id: Id }[]): Generator<Id[]> {
  const ids = [...new Set(rows.map((row) => row.id))];
  for (let first = 0; first < ids.length; first += ROWS_AT_ONCE) yield ids.slice(first, first + ROWS_AT_ONCE);
}
