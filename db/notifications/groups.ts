import { and, count, desc, isNotNull, min, sql } from 'drizzle-orm';
import type { Reason } from '../../domain/states.ts';
import type { Database } from '../pool.ts';
import { unsent } from '../schema.ts';
import { type Filter, matchesUnsent } from './filter.ts';

export type Group = { group: string; reason: Reason; sample: string | null; count: number; oldestAt: Date };

/** The largest groups of the work list. A group's sample is the error of its oldest member. */
export function groupWorkList(db: Database, filter: Filter, limit: number): Promise<Group[]> {
  const listed = and(isNotNull(unsent.reason), matchesUnsent(filter));
  return db.query((orm) => {
    const groups = orm
      .select({
        group: sql<string>`${unsent.causeGroup}`.as('name'),
        count: count().as('size'),
        oldestAt: min(unsent.createdAt).as('oldest_at'),
      })
      .from(unsent)
      .where(listed)
      .groupBy(unsent.causeGroup)
      .orderBy(desc(count()), unsent.causeGroup)
      .limit(limit)
      .as('groups');
    const oldest = orm
      .select({ reason: unsent.reason, sample: unsent.lastError })
      .from(unsent)
      .where(and(listed, sql`${unsent.causeGroup} = ${groups.group} and ${unsent.createdAt} = ${groups.oldestAt}`))
      .limit(1)
      .as('oldest');
    return orm
      .select({
        group: groups.group,
        reason: oldest.reason,
        sample: oldest.sample,
        count: groups.count,
        oldestAt: groups.oldestAt,
      })
      .from(groups)
      .crossJoinLateral(oldest)
      .orderBy(desc(groups.count), groups.group) as Promise<Group[]>;
  });
}
