import { z } from 'zod';
import { jobStates } from '../../db/schema.ts';
import { eventTypes } from '../../domain/event.ts';
import { type Action, actionStates, reasons, states } from '../../domain/states.ts';

export const time = z.iso.datetime();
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
  messageId: z.string().optional().describe("The mail's Message-ID, if this service knows MAIL_FROM."),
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

export const actions = Object.keys(actionStates) as Action[];

export const jobSchema = z.object({
  id: z.uuid(),
  action: z.enum(actions),
  state: z.enum(jobStates),
  by: z.string(),
  matched: z.int(),
  skipped: z.int(),
  done: z.int().describe('How many of the matched it has dealt with.'),
  passedBy: z.int().describe('How many of the done it left alone, because they had changed since it began.'),
  perSecond: z.number(),
  createdAt: time,
  finishedAt: time.nullable(),
});

export const forOperators = { config: { roles: ['operator' as const] } };
export const operatorsOnly = { 403: 'Only an operator may.' };
