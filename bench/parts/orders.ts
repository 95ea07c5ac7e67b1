const names = [
  'Ada Lovelace',
  'Zeynep Çelik',
  'Nguyễn Thị Mai',
  "Sean O'Brien",
  'Grace Hopper',
  'José Muñoz',
  'Li Wei',
];
const currencies = ['EUR', 'USD', 'GBP'];
const titles = [
  'Structure and Interpretation of Computer Programs',
  'Pride & Prejudice',
  'Les Misérables',
  'Dune',
  'The Left Hand of Darkness',
  'Gödel, Escher, Bach: An Eternal Golden Braid',
  'Middlemarch',
  'One Hundred Years of Solitude',
  'The Name of the Rose',
  'A Brief History of Time',
  'Kürk Mantolu Madonna',
];

export type SampleOrder = { id: string } & Record<string, unknown>;

/** The same order for the same number. The address carries the number, which is how the sink tells orders apart. */
export function sampleOrder(number: number, itemCount: number = 1 + (number % 4)): SampleOrder {
  const items = Array.from({ length: itemCount }, (_, line) => ({
    isbn: String(9780000000000 + number * 31 + line),
    title: titles[(number + line * 3) % titles.length],
    quantity: 1 + ((number + line) % 3),
    unitPrice: 499 + ((number * 137 + line * 911) % 6000),
  }));
  return {
    id: `order-${number}`,
    reference: `A-${100_000 + number}`,
    customer: { email: `reader${number}@example.com`, name: names[number % names.length], locale: 'en' },
    currency: currencies[number % currencies.length],
    items,
    adjustments: [{ label: 'Shipping', amount: 390 }],
    shippingAddress: [`${1 + (number % 200)} St James's Square`, 'London SW1Y 4JH'],
  };
}

export function sampleEvent(number: number, itemCount?: number): Buffer {
  return Buffer.from(JSON.stringify({ version: 1, type: 'order.confirmed', order: sampleOrder(number, itemCount) }));
}

/** Orders `first` to `first + count - 1`. */
export type Range = { first: number; count: number };

export function numbersOf({ first, count }: Range): number[] {
  return Array.from({ length: count }, (_, index) => first + index);
}
