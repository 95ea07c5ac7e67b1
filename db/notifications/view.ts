import { eq, type SQL, sql } from 'drizzle-orm';
import type { ShownNotification } from '../../domain/notification.ts';
import type { State } from '../../domain/states.ts';
import type { Orm } from '../pool.ts';
import { notifications, receipts, unsent } from '../schema.ts';

export type Notification = ShownNotification<Date>;

const stateColumn: SQL<State> = sql`coalesce(${unsent.state}, 'sent')`;

/** The notifications that match, newest first. */
export function selectNotifications(orm: Orm, where: SQL | undefined): Promise<Notification[]> {
  return orm
    .select({
      id: notifications.id,
      orderId: notifications.orderId,
      reference: notifications.reference,
      type: notifications.type,
      recipient: sql<string | null>`coalesce(${receipts.recipient}, ${notifications.recipient})`,
      state: stateColumn,
      reason: unsent.reason,
      group: unsent.causeGroup,
      attempts: sql<number>`coalesce(${unsent.attempts}, ${receipts.attempts}, 0)`,
      lastError: unsent.lastError,
      nextAttemptAt: sql`case when ${unsent.state} = 'retrying' then ${unsent.dueAt} end`.mapWith(unsent.dueAt),
      subject: sql<string | null>`coalesce(${unsent.subject}, ${receipts.subject})`,
      smtpResponse: receipts.smtpResponse,
      createdAt: notifications.createdAt,
      claimedAt: sql`coalesce(${unsent.claimedAt}, ${receipts.claimedAt})`.mapWith(unsent.claimedAt),
      sentAt: receipts.sentAt,
    })
    .from(notifications)
    .leftJoin(unsent, eq(unsent.id, notifications.id))
    .leftJoin(receipts, eq(receipts.id, notifications.id))
    .where(where)
    .orderBy(sql`${notifications.createdAt} desc, ${notifications.id} desc`);
}
