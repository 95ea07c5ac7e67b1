// The Liquid filters that this service adds, or changes.
import { type Context, Drop, type Liquid, toValue } from 'liquidjs';
import { decimalsOf } from '../domain/money.ts';
import { PLACEHOLDER, type Texts } from './locales.ts';
import { type View, webLink } from './view.ts';

interface Call {
  context: Context;
}

export interface Language {
  locale: string;
  texts: Texts;
  timeZone: string;
}

export type Filters = Record<string, Parameters<Liquid['registerFilter']>[1]>;

export function mailFilters({ locale, texts, timeZone }: Language): Filters {
  return {
    t: translator(texts),
    money: moneyFormatter(locale),
    local_date: dateFormatter(locale, timeZone),
    link: webLink,
  };
}

function translator(texts: Texts): (this: Call, key: string) => string {
  return function (key) {
    const text = texts.get(key);
    if (text === undefined) throw new Error(`no locale has the text "${key}"`);
    if (!text.includes('{')) return text;
    const { order, shop } = this.context.environments as View;
    return text.replace(PLACEHOLDER, (_, name) => {
      if (name === 'shop') return shop.name;
      return name === 'name' ? (order.customer.name ?? '') : order.reference;
    });
  };
}

function moneyFormatter(locale: string): (this: Call, amount: unknown) => string {
  const formats = new Map<string, Intl.NumberFormat>();
  return function (amount) {
    if (amount === undefined || amount === null) return '';
    if (!/^-?\d+$/.test(`${amount}`)) throw new Error("money takes a whole number in the currency's minor unit");
    const { currency } = (this.context.environments as View).order;
    const decimals = decimalsOf(currency);
    let format = formats.get(currency);
    if (!format) {
      const digits = { minimumFractionDigits: decimals, maximumFractionDigits: decimals };
      format = new Intl.NumberFormat(locale, { style: 'currency', currency, ...digits });
      formats.set(currency, format);
    }
    // Intl reads a decimal string exactly, where a division would round.
    return format.format(`${amount}E-${decimals}` as Intl.StringNumericLiteral);
  };
}

function dateFormatter(locale: string, timeZone: string): (time: unknown) => string {
  const inZone = new Intl.DateTimeFormat(locale, { dateStyle: 'long', timeZone });
  const inUtc = new Intl.DateTimeFormat(locale, { dateStyle: 'long', timeZone: 'UTC' });
  return (time) => {
    if (time === undefined || time === null) return '';
    const text = `${time}`;
    const [, day, offset] = /^(\d{4}-\d\d-\d\d)(?:[T ][\d:.]+ ?(Z|[+-][\d:]+)?)?$/.exec(text) ?? [];
    if (!day) throw new Error('local_date takes a date such as 2027-01-02 or 2027-01-02T12:00:00Z');
    // A date without an offset is the same day everywhere.
    return offset ? inZone.format(Date.parse(text)) : inUtc.format(Date.parse(day));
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
