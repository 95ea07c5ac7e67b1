// Runs the code of docs/connecting-a-shop.md as it stands on the page.
import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { afterAll, beforeAll, expect } from 'vitest';
import { eventJsonSchema } from '../domain/event.ts';
import { codeBlocks } from './support/code-blocks.ts';
import { KEYS } from './support/system.ts';
import { startSharedSystem, test } from './support/test.ts';

const page = new URL('../docs/connecting-a-shop.md', import.meta.url);
const [helpers, wooCommerce, shopify, stripe, publisher] = codeBlocks(page, 'js');

let system;
beforeAll(async () => {
  system = await startSharedSystem();
});
afterAll(() => system?.stop());

function run(program, ...args) {
  const env = { PATH: process.env.PATH, API: system.api.url, KEY: KEYS.order, AMQP_URL: system.amqpUrl };
  return promisify(execFile)(program, args, { env, cwd: new URL('..', import.meta.url) });
}
const runScript = (...parts) => run(process.execPath, '--input-type=module', '-e', parts.join('\n'));
const call = (name, ...args) => `await ${name}(...${JSON.stringify(args)});`;

async function textOf(id) {
  await system.reaches(id, 'sent');
  return (await system.smtp.mailsFor(id)[0].parse()).text.replace(/\s+/g, ' ');
}

test('the requests give three mails', async () => {
  await run('sh', '-ec', codeBlocks(page, 'sh')[0]);

  expect(await textOf('1042:order.confirmed')).toContain('VAT 7% (included): €6.27 Total: €95.88');
  expect(await textOf('1042:order.shipped:p1')).toContain('https://tracking.example/JD0146000033');
  expect(await textOf('1042:order.cancelled')).toContain('The second copy is out of print.');
});

test('a WooCommerce order is mapped', async () => {
  const order = {
    id: 727,
    number: '727',
    currency: 'USD',
    billing: { first_name: 'Mary', last_name: 'Shelley', email: 'mary@example.com' },
    shipping: { address_1: '1 Main St', address_2: '', postcode: '94103', city: 'San Francisco', country: 'US' },
    line_items: [
      { name: 'Emma', quantity: 3, subtotal: '19.99', total: '17.99' },
      { name: 'Dune', quantity: 1, subtotal: '8.20', total: '7.38' },
    ],
    fee_lines: [{ name: 'Gift wrap', total: '1.50' }],
    discount_total: '2.82',
    shipping_total: '0.00',
    total_tax: '2.02',
    total: '28.90',
  };
  await runScript(helpers, wooCommerce, call('onWooCommerceOrder', order));

  expect(await textOf('727:order.confirmed')).toContain(
    'Emma 3 × $6.66: $19.99 Dune 1 × $8.20: $8.20 Subtotal: $28.19 Discount: -$2.82 Gift wrap: $1.50 Tax: $2.02 ' +
      'Rounding: $0.01 Total: $28.90 Delivery address: 1 Main St 94103 San Francisco US',
  );
  const wrong = runScript(helpers, wooCommerce, call('onWooCommerceOrder', { ...order, id: 728, total: '18.90' }));
  await expect(wrong).rejects.toThrow('total is 1890');
});

test('a Shopify order, its parcel and its cancellation are mapped', async () => {
  const id = '820982911946154508';
  const withLongIds = (body) => JSON.stringify(body).replaceAll(`"${id}"`, id);
  const yen = (amount) => ({ shop_money: { amount: '1.00' }, presentment_money: { amount } });
  const line = {
    name: 'Kokoro',
    quantity: 2,
    price_set: yen('1200.00'),
    discount_allocations: [{ amount_set: yen('240') }],
  };
  const order = withLongIds({
    id,
    name: '#1001',
    email: 'natsume@example.com',
    customer_locale: null,
    presentment_currency: 'JPY',
    taxes_included: true,
    line_items: [line],
    shipping_lines: [{ title: 'Standard', price_set: yen('500'), discount_allocations: [] }],
    total_tax_set: yen('242'),
    total_price_set: yen('2660'),
    billing_address: null,
    shipping_address: { address1: '7 Waseda', address2: null, zip: '162-0043', city: 'Tokyo', country: 'Japan' },
  });
  const parcel = withLongIds({ id, order_id: id, tracking_company: null, tracking_number: 'JP1', line_items: [line] });
  const calls = [
    call('onShopifyOrder', order),
    call('onShopifyFulfillment', parcel),
    call('onShopifyCancellation', order),
  ];
  await runScript(helpers, shopify, ...calls);

  expect(await textOf(`${id}:order.confirmed`)).toContain(
    'Kokoro 2 × ¥1,200: ¥2,400 Subtotal: ¥2,400 Standard: ¥500 Discount: -¥240 Tax (included): ¥242 Total: ¥2,660',
  );
  expect(await textOf(`${id}:order.shipped:${id}`)).toContain('Tracking number: JP1');
  expect(await textOf(`${id}:order.cancelled`)).toContain('Order #1001');
});

test.for([
  ['eur', 297000, 'Tax: €270.00 Total: €2,970.00'],
  ['isk', 270000, 'Tax (included): ISK 270 Total: ISK 2,700'],
  ['mga', 297000, 'Total: MGA 297,000.00'],
])('a Stripe Checkout session in %s is mapped', async ([currency, amount_total, shown]) => {
  const session = {
    id: `cs_test_${currency}`,
    client_reference_id: null,
    currency,
    locale: 'auto',
    customer_details: { email: 'jon@example.com', name: null },
    collected_information: null,
    amount_subtotal: 300000,
    total_details: { amount_discount: 30000, amount_shipping: null, amount_tax: 27000 },
    amount_total,
  };
  const lineItems = [{ description: 'Njála', quantity: 2, amount_subtotal: 300000 }];
  await runScript(helpers, stripe, call('onStripeSession', session, lineItems));

  expect(await textOf(`${session.id}:order.confirmed`)).toContain(shown);
});

test('the published event gives its mail, and its schema is served without a key', async () => {
  await runScript(publisher);

  expect(await textOf('2001:order.confirmed')).toMatch(/Merhaba Elif Yılmaz.*Toplam: ₺149,50/);
  expect((await system.api.withKey().get('/event.schema.json')).body).toEqual(eventJsonSchema());
});
