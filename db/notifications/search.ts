import { and, eq, isNotNull, notExists } from 'drizzle-orm';
import { newestFirst, olderThan, type Page, type PageRequest, pageOf } from '../page.ts';
import type { Database, Orm } from '../pool.ts';
import { notifications, unsent } from '../schema.ts';
import { anyOf } from '../sql.ts';
import { type Filter, matchesNotification, matchesUnsent } from './filter.ts';
import { type Notification, selectNotifications } from './view.ts';

type Found = { id: string; createdAt: Date };

export function searchNotifications(db: Database, filter: Filter, page: PageRequest): Promise<Page<Notification>> {
  return db.query(async (orm) => {
    const amongUnsent = filter.state !== undefined && filter.state !== 'sent';
    return showPage(orm, await (amongUnsent ? findUnsent(orm, filter, page) : findAny(orm, filter, page)), page);
  });
}

export function searchWorkList(db: Database, filter: Filter, page: PageRequest): Promise<Page<Notification>> {
  return db.query(async (orm) => showPage(orm, await findUnsent(orm, filter, page, true), page));
}

/** The page is chosen from one table and its indexes; only its own rows are then joined to the rest. */
async function showPage(orm: Orm, found: Found[], { limit }: PageRequest): Promise<Page<Notification>> {
  const { items, next } = pageOf(found, limit);
  const ids = items.map(({ id }) => id);
  return { items: await selectNotifications(orm, anyOf(notifications.id, ids)), next };
}

function findUnsent(
  orm: Orm,
  filter: Filter,
  { limit, cursor }: PageRequest,
  listed = filter.state === 'dead' || filter.state === 'in_doubt',
): Promise<Found[]> {
  return orm
    .select({ id: unsent.id, createdAt: unsent.createdAt })
    .from(unsent)
    .where(and(listed ? isNotNull(unsent.reason) : undefined, matchesUnsent(filter), olderThan(unsent, cursor)))
    .orderBy(newestFirst(unsent))
    .limit(limit + 1);
}

function findAny(orm: Orm, filter: Filter, { limit, cursor }: PageRequest): Promise<Found[]> {
  const isSent = notExists(orm.select().from(unsent).where(eq(unsent.id, notifications.id)));
  return orm
    .select({ id: notifications.id, createdAt: notifications.createdAt })
    .from(notifications)
    .where(and(filter.state && isSent, matchesNotification(filter), olderThan(notifications, cursor)))
    .orderBy(newestFirst(notifications))
    .limit(limit + 1);
}
