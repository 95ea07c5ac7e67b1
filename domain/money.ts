import currencyCodes from 'currency-codes';

// From ISO 4217 and not from Intl, which shows HUF, IDR and others with fewer decimals than their minor unit has.
// XCG is newer than the package's data.
const DECIMALS = new Map([['XCG', 2], ...currencyCodes.data.map(({ code, digits }) => [code, digits] as const)]);

/** How many decimals the minor unit of an upper-case currency code has; undefined if there is no such currency. */
export function decimalsOf(currency: string): number | undefined {
  return DECIMALS.get(currency);
}

interface Line {
  quantity: number;
  unitPrice: number;
  total?: number;
}

interface Priced {
  items: Line[];
  adjustments?: { amount: number; included?: boolean }[];
}

export function lineTotal(item: Line): number {
  return item.total ?? item.quantity * item.unitPrice;
}

/** What the customer pays. NaN if the sum ever leaves the range in which integers are exact. */
export function sumOf({ items, adjustments = [] }: Priced): number {
  let sum = 0;
  for (const item of items) sum = add(sum, lineTotal(item));
  for (const { amount, included } of adjustments) if (!included) sum = add(sum, amount);
  return sum;
}

function add(sum: number, amount: number): number {
  return Number.isSafeInteger(sum + amount) ? sum + amount : Number.NaN;
}
