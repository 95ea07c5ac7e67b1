import { eq, type SQL, sql } from 'drizzle-orm';
import type { EventType } from '../../domain/event.ts';
import type { Reason, State } from '../../domain/states.ts';
import type { Orm } from '../pool.ts';
import { notifications, receipts, unsent } from '../schema.ts';

/** A notification as the operator API shows it. */
export type Notification = {
  id: string;
  orderId: string | null;
  reference: string | null;
  type: EventType | null;
  recipient: string | null;
  state: State;
  reason: Reason | null;
  group: string | null;
  attempts: number;
  lastError: string | null;
  nextAttemptAt: Date | null;
  subject: string | null;
  smtpResponse: string | null;
  createdAt: Date;
  claimedAt: Date | null;
  sentAt: Date | null;
};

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
