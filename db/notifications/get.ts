import { eq } from 'drizzle-orm';
import type { OrderEvent } from '../../domain/event.ts';
import { Refusal } from '../../domain/refusal.ts';
import type { Database, Orm } from '../pool.ts';
import { history, notifications } from '../schema.ts';
import { notFound } from './lock.ts';
import { type Notification, selectNotifications } from './view.ts';

export type HistoryEntry = {
  at: Date;
  action: string;
  by?: string;
  detail?: string;
  address?: string;
  event?: OrderEvent;
  rawBase64?: string;
};

export type NotificationDetail = Notification & {
  event: OrderEvent | null;
  history: HistoryEntry[];
  rawBase64?: string;
};

export async function readNotification(orm: Orm, id: string): Promise<Notification> {
  const [notification] = await selectNotifications(orm, eq(notifications.id, id));
  if (!notification) throw notFound();
  return notification;
}

export function getNotification(db: Database, id: string): Promise<NotificationDetail> {
  return db.query(async (orm) => {
    const notification = await readNotification(orm, id);
    const [content] = await orm.select().from(notifications).where(eq(notifications.id, id));
    const rows = await orm.select().from(history).where(eq(history.notificationId, id)).orderBy(history.id);
    return {
      ...notification,
      event: JSON.parse(content?.event ?? 'null'),
      history: timeline(notification, rows),
      rawBase64: content?.raw?.toString('base64'),
    };
  });
}

/** The event from which a notification's mail is made. */
export async function getEvent(db: Database, id: string): Promise<OrderEvent> {
  const [row] = await db.query((orm) =>
    orm.select({ event: notifications.event }).from(notifications).where(eq(notifications.id, id)),
  );
  if (!row) throw notFound();
  if (row.event === null) {
    throw new Refusal('wrong_state', 'This notification has no mail: its message is invalid, or its data was removed.');
  }
  return JSON.parse(row.event);
}

/** The steps that every mail takes have no rows of their own; they are told from its times. */
function timeline(
  { createdAt, claimedAt, sentAt, smtpResponse }: Notification,
  rows: (typeof history.$inferSelect)[],
): HistoryEntry[] {
  const entries: HistoryEntry[] = [{ at: createdAt, action: 'received' }];
  if (claimedAt) entries.push({ at: claimedAt, action: 'sending' });
  for (const { at, action, by, detail, address, event, raw } of rows) {
    entries.push({
      at,
      action,
      by: by ?? undefined,
      detail: detail ?? undefined,
      address: address ?? undefined,
      event: event ? JSON.parse(event) : undefined,
      rawBase64: raw?.toString('base64'),
    });
  }
  if (sentAt && !rows.some((row) => row.action === 'marked_sent')) {
    entries.push({ at: sentAt, action: 'sent', detail: smtpResponse ?? undefined });
  }
  return entries.sort((a, b) => a.at.getTime() - b.at.getTime());
}
