import fc from 'fast-check';

export const SEEDED = { seed: 20270102, numRuns: 150 };

const awkward = fc.constantFrom(
  ...[
    '&',
    '&amp;',
    '<b>',
    '{{ order.id }}',
    '{% raw %}',
    '{name}',
    '$&',
    '"',
    "'",
    '\\',
    ',',
    '.',
    ' ',
    '\t',
    '\r\n',
    '\n',
  ],
  ...['\r\nBcc: eve@example.com', '\r\n.\r\n', '--=_part', '=?UTF-8?Q?x?=', '\0', '\ud83d', '😀', 'ığŞ', 'ệ', 'כתב'],
);

const anyText = fc.oneof(
  { weight: 8, arbitrary: fc.array(fc.oneof(awkward, fc.string({ unit: 'binary', maxLength: 5 }), fc.string())) },
  { weight: 1, arbitrary: fc.constantFrom('x', '"', 'ệ', '😀', ' ').map((unit) => [unit.repeat(998)]) },
);
// The letters at both ends keep it from being blank.
const text = anyText.map((pieces) => `A${pieces.join('')}z`);
const maybe = (value) => fc.oneof(value, value, fc.constantFrom(null, '', undefined));
const metadata = maybe(fc.dictionary(fc.string(), fc.oneof(text, fc.jsonValue({ maxDepth: 2 })), { maxKeys: 2 }));
const quantity = fc.integer({ min: 1, max: 50 });
const asSent = (value) => JSON.parse(JSON.stringify(value));

/** Orders that the API has to accept. */
export const anyOrder = fc
  .record({
    id: fc.oneof(fc.nat(), fc.stringMatching(/^[!-~][ -~]{2,99}$/)),
    customer: fc.record({
      email: fc.constantFrom('ada@example.com', "O'Brien+x@bücher.example", 'çağrı@example.com'),
      name: maybe(text),
      locale: maybe(fc.constantFrom('en', 'tr_TR', 'vi-VN', 'constructor')),
    }),
    currency: fc.constantFrom('EUR', 'try', 'VND', 'HUF', 'KWD', 'JPY', 'CLF', 'XCG'),
    items: fc.array(
      fc.record({ title: text, isbn: maybe(text), quantity, unitPrice: fc.nat(), total: maybe(fc.nat()), metadata }),
      { minLength: 1, maxLength: 4 },
    ),
    adjustments: maybe(
      fc.array(fc.record({ label: text, amount: fc.nat(), included: fc.boolean() }), { maxLength: 2 }),
    ),
    reference: maybe(text),
    shippingAddress: maybe(fc.array(maybe(text), { maxLength: 3 })),
    metadata,
  })
  .map(asSent);

export const anyEvent = fc
  .record({
    version: fc.constant(1),
    type: fc.constantFrom('order.confirmed', 'order.shipped', 'order.cancelled'),
    order: anyOrder,
    shipment: fc.record({
      id: maybe(text),
      carrier: maybe(text),
      trackingNumber: maybe(text),
      trackingUrl: maybe(fc.oneof(fc.webUrl(), text)),
      items: maybe(fc.array(fc.record({ title: text, quantity }), { maxLength: 2 })),
    }),
    cancellation: fc.record({ reason: maybe(text) }),
  })
  .map(asSent);
