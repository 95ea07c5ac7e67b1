import { text } from './fields.ts';

// RFC 3339, and the looser ISO 8601 forms that standard libraries print: no seconds, +0300, +03.
const TIMESTAMP = /^(\d{4}-\d\d-\d\d)[T ](\d\d:\d\d)(?::(\d\d)(?:[.,](\d+))?)? ?(?:Z|([+-]\d\d):?(\d\d)?)$/i;
const END = Date.UTC(10000, 0);

function toUtc(value: string): string | undefined {
  const [, day, minute, second = '00', fraction = '', hours = '+00', minutes = '00'] = TIMESTAMP.exec(value) ?? [];
  const milliseconds = fraction.padEnd(3, '0').slice(0, 3);
  const time = Date.parse(`${day}T${minute}:${second}.${milliseconds}${hours}:${minutes}`);
  // Date reads 30 February as a day in March.
  const dayExists = day !== undefined && new Date(day).getUTCDate() === Number(day.slice(8));
  return dayExists && time >= 0 && time < END ? new Date(time).toISOString() : undefined;
}

/** A time with any offset and precision, given back in UTC. Without an offset it would be a guess, and is refused. */
export const timestamp = text
  .trim()
  .transform((value, context) => {
    const utc = toUtc(value);
    if (!utc) context.addIssue('must be a time since 1970 with its offset, such as 2027-01-02T15:00:00+03:00');
    return utc ?? value;
  })
  .meta({ format: 'date-time' });
