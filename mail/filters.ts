// The Liquid filters that this service adds, or changes.
import { type Context, Drop, type Liquid, toValue } from 'liquidjs';
import { decimalsOf } from '../domain/money.ts';
import { PLACEHOLDER, placeholders, type Texts } from './locales.ts';
import { type View, webLink } from './view.ts';

interface Call {
  context: Context;
}

const MINUTE = 60_000;
const MAX_REMEMBERED = 256;

export type Filters = Record<string, Parameters<Liquid['registerFilter']>[1]>;

export function mailFilters(locale: string, timeZone: string, texts: Texts): Filters {
  return {
    t: translator(texts),
    money: moneyFormatter(locale),
    local_date: dateFormatter(locale, timeZone),
    link: webLink,
  };
}

function translator(texts: Texts): (this: Call, key: string) => string {
  // Fixed text at even indexes, and the names of placeholders between.
  const pieces = new Map([...texts].map(([key, text]) => [key, text.split(PLACEHOLDER)]));
  return function (key) {
    const text = pieces.get(key);
    if (!text) throw new Error(`no locale has the text "${key}"`);
    const view = this.context.globals as View;
    return text.reduce((filled, piece, index) => filled + (index % 2 ? placeholders[piece]?.(view) : piece));
  };
}

function moneyFormatter(locale: string): (this: Call, amount: unknown) => string {
  const formatterOf = remembering((currency: string) => {
    const decimals = decimalsOf(currency);
    const digits = { minimumFractionDigits: decimals, maximumFractionDigits: decimals };
    const { format } = new Intl.NumberFormat(locale, { style: 'currency', currency, ...digits });
    return remembering((amount: unknown) => {
      if (!/^-?\d+$/.test(`${amount}`)) throw new Error("money takes a whole number in the currency's minor unit");
      // Intl reads a decimal string exactly, where a division would round.
      return format(`${amount}E-${decimals}` as Intl.StringNumericLiteral);
    });
  });
  return function (amount) {
    if (amount === undefined || amount === null) return '';
    return formatterOf((this.context.globals as View).order.currency)(amount);
  };
}

function dateFormatter(locale: string, timeZone: string): (time: unknown) => string {
  const inZone = new Intl.DateTimeFormat(locale, { dateStyle: 'long', timeZone });
  const inUtc = new Intl.DateTimeFormat(locale, { dateStyle: 'long', timeZone: 'UTC' });
  const dayOfMinute = remembering((minute: number) => inZone.format(minute * MINUTE));
  return (time) => {
    if (time === undefined || time === null) return '';
    const text = `${time}`;
    const [, day, offset] = /^(\d{4}-\d\d-\d\d)(?:[T ][\d:.]+ ?(Z|[+-][\d:]+)?)?$/.exec(text) ?? [];
    if (!day) throw new Error('local_date takes a date such as 2027-01-02 or 2027-01-02T12:00:00Z');
    // A date without an offset is the same day everywhere.
    return offset ? dayOfMinute(Math.floor(Date.parse(text) / MINUTE)) : inUtc.format(Date.parse(day));
  };
}

/** Keeps a bounded number of results. Intl is slow, and both parts of a mail ask it the same. */
function remembering<Key, Result>(compute: (key: Key) => Result): (key: Key) => Result {
  const results = new Map<Key, Result>();
  return (key) => {
    let result = results.get(key);
    if (result === undefined) {
      if (results.size === MAX_REMEMBERED) results.clear();
      result = compute(key);
      results.set(key, result);
    }
    return result;
  };
}

/** Text that has been escaped, so that `| escape` in a template does not lead to escaping it twice. */
class Html extends Drop {
  readonly #html: string;

  constructor(html: string) {
    super();
    this.#html = html;
  }

  override valueOf(): string {
    return this.#html;
  }
}

const SPECIAL = /[&<>"']/;
const ENTITIES: Record<string, string> = { '&': '&amp;', '<': '&lt;', '>': '&gt;', '"': '&quot;', "'": '&#39;' };

export function escapeHtml(value: unknown): string {
  if (typeof value === 'string') {
    return SPECIAL.test(value) ? value.replace(/[&<>"']/g, (character) => ENTITIES[character] as string) : value;
  }
  if (value instanceof Html) return value.valueOf();
  const plain = toValue(value);
  return Array.isArray(plain) ? plain.map(escapeHtml).join('') : escapeHtml(String(plain ?? ''));
}

export const htmlFilters: Filters = {
  escape: (value) => new Html(escapeHtml(value)),
  escape_once: (value) => new Html(escapeHtml(value)),
  newline_to_br: (value) => new Html(escapeHtml(value).replace(/\r?\n/g, '<br>')),
};
