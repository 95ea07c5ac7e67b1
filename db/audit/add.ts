import type { Orm } from '../pool.ts';
import { audit } from '../schema.ts';

/** Part of the transaction that did it. */
export async function addAudit(orm: Orm, entry: typeof audit.$inferInsert): Promise<void> {
  await orm.insert(audit).values(entry);
}
