// Postgres stores neither NUL nor half of a surrogate pair, which is what a shop leaves when it cuts an emoji in two.
const UNSTORABLE = /[\0\p{Cs}]/gu;
const VISIBLE = /[^\s\0\p{Cs}]/u;

export function storable(text: string): string {
  return text.isWellFormed() && !text.includes('\0') ? text : text.replace(UNSTORABLE, '');
}

/** A copy of a JSON value in which every key and string is storable. */
export function storableJson(value: unknown): unknown {
  if (typeof value === 'string') return storable(value);
  if (Array.isArray(value)) return value.map(storableJson);
  if (!isRecord(value)) return value;
  return Object.fromEntries(Object.entries(value).map(([key, member]) => [storable(key), storableJson(member)]));
}

/** The ways in which shops say "no value". */
export function isAbsent(value: unknown): boolean {
  return value === null || value === undefined || (typeof value === 'string' && !VISIBLE.test(value));
}

export function isRecord(value: unknown): value is Record<string, unknown> {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}
