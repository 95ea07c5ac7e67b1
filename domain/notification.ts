import type { Reason, State } from './states.ts';

/** A notification as the operator API shows it. `Time` is a `Date` in the service and a string in its clients. */
export type ShownNotification<Time> = {
  id: string;
  orderId: string | null;
  reference: string | null;
  type: string | null;
  recipient: string | null;
  state: State;
  reason: Reason | null;
  group: string | null;
  attempts: number;
  lastError: string | null;
  nextAttemptAt: Time | null;
  subject: string | null;
  smtpResponse: string | null;
  createdAt: Time;
  claimedAt: Time | null;
  sentAt: Time | null;
};
