// The operator API's answers as they arrive in JSON. This folder also runs in the browser, so it imports no library.
import type { Health } from '../../../domain/health.ts';
import type { ShownNotification } from '../../../domain/notification.ts';
import type { Action, Reason, State } from '../../../domain/states.ts';

export type Page<Item> = { items: Item[]; nextCursor: string | null };
export type Me = { name: string; role: 'operator' | 'support' };
export type Preview = { subject: string; text: string; html: string };

export type Notification = ShownNotification<string>;

export type HistoryEntry = {
  at: string;
  action: string;
  by?: string;
  detail?: string;
  address?: string;
  event?: object;
};

export type NotificationDetail = Notification & {
  event: object | null;
  history: HistoryEntry[];
  messageId?: string;
  rawBase64?: string;
};

export type Worker = {
  id: string;
  host: string;
  startedAt: string;
  seenAt: string;
  broker: Health;
  smtp: Health;
  stopping: boolean;
};

export type Status = {
  flowing: boolean;
  causes: string[];
  counts: Record<State, number>;
  paused: boolean;
  oldestQueuedAt: string | null;
  workers: Worker[];
  postgres: Health;
  broker: Health;
  smtp: Health;
};

export type Activity = { bucketSeconds: number; items: { at: string; sent: number; failed: number }[] };
export type Group = { group: string; reason: Reason; sample: string | null; count: number; oldestAt: string };

export type Filter = {
  recipient?: string;
  orderId?: string;
  reference?: string;
  state?: string;
  type?: string;
  since?: string;
  until?: string;
  reason?: string;
  group?: string;
  ids?: string[];
};

export type DryRun = { matched: number; skipped: number; unknown: number; sample: Notification[] };

export type Job = {
  id: string;
  action: Action;
  state: 'running' | 'done' | 'cancelled';
  matched: number;
  done: number;
  passedBy: number;
  by: string;
  createdAt: string;
};

export type Erasure = { orders: number; notifications: number; discarded: number; mentions: number };
export type AuditEntry = { at: string; actor: string; action: string; target: string | null; detail: object | null };
