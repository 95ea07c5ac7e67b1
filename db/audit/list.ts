import { desc, lt, sql } from 'drizzle-orm';
import { type Page, type PageRequest, pageOf } from '../page.ts';
import type { Database } from '../pool.ts';
import { audit } from '../schema.ts';

export type AuditEntry = Omit<typeof audit.$inferSelect, 'id'>;

export async function listAudit(db: Database, { limit, cursor }: PageRequest): Promise<Page<AuditEntry>> {
  const { id, at, actor, action, target, detail } = audit;
  const rows = await db.query((orm) =>
    orm
      .select({ id, createdAt: at, entry: { at, actor, action, target, detail } })
      .from(audit)
      .where(cursor && lt(id, sql`${cursor.id}`))
      .orderBy(desc(id))
      .limit(limit + 1),
  );
  const { items, next } = pageOf(rows, limit);
  return { items: items.map(({ entry }) => entry), next };
}
