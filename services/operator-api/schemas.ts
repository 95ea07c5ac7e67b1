import { z } from 'zod';
import { eventTypes } from '../../domain/event.ts';
import { reasons, states } from '../../domain/states.ts';

const time = z.iso.datetime();
const textOrNull = z.string().nullable();

export const notificationSchema = z.object({
  id: z.string(),
  orderId: textOrNull,
  reference: textOrNull,
  type: z.enum(eventTypes).nullable(),
  recipient: textOrNull,
  state: z.enum(states),
  reason: z.enum(reasons).nullable().describe('Why it is on the work list.'),
  group: textOrNull.describe('Its group on the work list.'),
  attempts: z.int(),
  lastError: textOrNull,
  nextAttemptAt: time.nullable(),
  subject: textOrNull,
  smtpResponse: textOrNull,
  createdAt: time,
  claimedAt: time.nullable(),
  sentAt: time.nullable(),
});

export const notificationDetailSchema = notificationSchema.extend({
  event: z.looseObject({}).nullable(),
  history: z.array(
    z.object({
      at: time,
      action: z.string(),
      by: z.string().optional(),
      detail: z.string().optional(),
      address: z.string().optional().describe('The address that a correction replaced.'),
      event: z.looseObject({}).optional().describe('The event that a correction replaced, or a different one.'),
      rawBase64: z.string().optional(),
    }),
  ),
  rawBase64: z.string().optional().describe('The bytes of a message that could not be parsed.'),
});
