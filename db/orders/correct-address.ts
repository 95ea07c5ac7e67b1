import { and, eq, not, sql } from 'drizzle-orm';
import { addressed } from '../notifications/record.ts';
import type { Orm } from '../pool.ts';
import { history, notifications, orders, unsent } from '../schema.ts';
import { anyOf, ofOrder } from '../sql.ts';

/** Makes `email` the address of an order's unsent and later mail. The caller holds the order's lock. */
export async function correctAddress(orm: Orm, orderId: string, email: string, by: string): Promise<void> {
  await orm.update(orders).set({ correctedEmail: email }).where(eq(orders.id, orderId));
  // The new revision keeps a worker from claiming a mail that it has already addressed the old way.
  const changed = await orm
    .update(unsent)
    .set({ revision: sql`${unsent.revision} + 1` })
    .from(notifications)
    .where(
      and(
        eq(unsent.id, notifications.id),
        ofOrder(orderId),
        not(unsent.erased),
        sql`${notifications.recipient} is distinct from ${email}`,
      ),
    )
    .returning({ notificationId: unsent.id, address: notifications.recipient });
  if (changed.length === 0) return;
  const ids = changed.map((row) => row.notificationId);
  await orm.update(notifications).set(addressed(email)).where(anyOf(notifications.id, ids));
  await orm.insert(history).values(changed.map((row) => ({ ...row, action: 'address_corrected', by })));
}
