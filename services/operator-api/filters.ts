import { z } from 'zod';
import { eventTypes } from '../../domain/event.ts';
import { expecting, identifier } from '../../domain/fields.ts';
import { reasons, states } from '../../domain/states.ts';
import { storable } from '../../domain/text.ts';
import { timestamp } from '../../domain/timestamp.ts';

const MAX_IDS = 10_000;

// Elsewhere an empty value means "absent". Here that would turn a script's unset variable into "everything".
const value = z
  .string(expecting('must be one string'))
  .max(1_000)
  .overwrite(storable)
  .regex(/\S/, { abort: true, error: 'must not be empty' });

function oneOf<const Names extends readonly string[]>(names: Names): z.ZodEnum<{ [Name in Names[number]]: Name }> {
  return z.enum(names, `must be one of ${names.join(', ')}`);
}

// In a query string, a "+" that was not encoded arrives as a space.
const address = value.overwrite((text) =>
  text
    .replace(/\p{Cf}/gu, '')
    .trim()
    .replaceAll(' ', '+'),
);
const time = value
  .overwrite((text) => text.replace(/(:\d\d(?:[.,]\d+)?) +(\d\d:?(?:\d\d)?)$/, '$1+$2'))
  .pipe(timestamp);

export const notificationFilters = {
  recipient: address.optional().describe('In any letter case.'),
  orderId: identifier(value).optional(),
  reference: value.trim().optional(),
  state: oneOf(states).optional(),
  type: oneOf(eventTypes).optional(),
  since: time.optional().describe('Created at or after this time, given with its offset.'),
  until: time.optional().describe('Created before this time.'),
};

export const workListFilters = {
  ...notificationFilters,
  state: oneOf(['dead', 'in_doubt']).optional(),
  reason: oneOf(reasons).optional(),
  group: value.trim().optional(),
};

export const bulkFilter = z.strictObject(
  {
    ...workListFilters,
    ids: z
      .array(value.trim())
      .min(1, 'must not be empty')
      .max(MAX_IDS, `must have at most ${MAX_IDS} entries`)
      .overwrite((ids) => [...new Set(ids)])
      .optional()
      .describe('Naming ids overrides the rules for skipping.'),
  },
  expecting('must be a JSON object; {} is the whole work list'),
);
