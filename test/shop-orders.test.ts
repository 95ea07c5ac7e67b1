import { afterAll, beforeAll, describe, expect } from 'vitest';
import { anEvent, anOrder, confirmationId } from './support/orders.ts';
import { startSharedSystem, test } from './support/test.ts';
import { until } from './support/until.ts';

let system;
beforeAll(async () => {
  system = await startSharedSystem({ env: { RETRY_SCHEDULE: '200ms' } });
});
afterAll(() => system?.stop());

const pathOf = (order) => `/v1/orders/${encodeURIComponent(order.id)}`;
const ship = (order, shipment = {}) => system.api.post(`${pathOf(order)}/ship`, shipment);
const cancel = (order, cancellation = {}) => system.api.post(`${pathOf(order)}/cancel`, cancellation);
const book = (fields) => ({ items: [{ title: 'Emma', quantity: 1, unitPrice: 100, ...fields }] });

/** The mails to an address, once there are that many. */
async function mailsTo(address, count = 1) {
  await until(() => system.smtp.mailsTo(address).length >= count, { what: `${count} mails to ${address}` });
  return system.smtp.mailsTo(address);
}
const idsOf = (mails, order) => mails.map(({ id }) => id.slice(`${order.id}:order.`.length));
const confirmationOf = async (order) => (await mailsTo(order.customer.email))[0].parse();

describe("an order's life", () => {
  test('each parcel and the cancellation get one mail, however often they are reported', async () => {
    const order = await system.placeOrder();
    for (const parcel of [{ id: 'p1', carrier: 'DHL' }, { trackingNumber: 'JD 1' }, {}]) {
      for (const answer of await Promise.all([ship(order, parcel), ship(order, parcel), ship(order, parcel)])) {
        expect(answer).toMatchObject({ status: 200, body: { id: order.id, status: 'shipped' } });
      }
    }
    expect((await ship(order, { id: 'p1', carrier: 'UPS' })).status).toBe(422);
    for (const answer of [await cancel(order, { reason: 'Lost' }), await cancel(order, { reason: 'Lost' })]) {
      expect(answer).toMatchObject({ status: 200, body: { status: 'cancelled' } });
    }
    expect((await ship(order, { id: 'p9' })).status).toBe(409);

    await system.reaches(`${order.id}:order.cancelled`, 'sent');
    const mails = system.smtp.mailsTo(order.customer.email);
    expect(idsOf(mails, order)).toEqual(['confirmed', 'shipped:p1', 'shipped:JD%201', 'shipped', 'cancelled']);
    expect((await mails[1].parse()).text).toContain('Carrier: DHL');
    expect((await mails[4].parse()).text).toContain('Reason: Lost');
    const { notifications } = (await system.api.get(pathOf(order))).body;
    expect(notifications.map(({ state }) => state)).toEqual(Array(5).fill('sent'));
  });

  test('an unknown order can be neither shipped nor cancelled', async () => {
    expect([(await ship(anOrder())).status, (await cancel(anOrder())).status]).toEqual([404, 404]);
  });

  test.for(['a/b?c#d', '__proto__', 'invalid', '50%_ ~1:x', '\\"', '%'.repeat(100)])(
    '%s works as an id',
    async (id) => {
      const order = await system.placeOrder({ id });
      expect((await ship(order, { id: 'ş'.repeat(200) })).status).toBe(200);

      const sent = (await mailsTo(order.customer.email, 2)).map((mail) => mail.id);
      const { body } = await system.api.get(pathOf(order));
      expect(body.id).toBe(id);
      expect(body.notifications.map((notification) => notification.id).sort()).toEqual(sent);
      expect((await system.reaches(sent[1], 'sent')).orderId).toBe(id);
    },
  );

  test("an order's later mail waits for its earlier, at no cost, and no other order waits", async () => {
    const order = anOrder();
    const hold = system.smtp.hold('rcpt', { to: order.customer.email, times: 1 });
    await system.api.post('/v1/orders', order);
    await hold.reached();
    await ship(order, { id: 'p1' });
    await cancel(order);

    await system.reaches(confirmationId(await system.placeOrder()), 'sent');
    expect(system.smtp.mailsTo(order.customer.email)).toEqual([]);
    hold.release('451 4.2.1 Mailbox busy');

    expect(idsOf(await mailsTo(order.customer.email, 3), order)).toEqual(['confirmed', 'shipped:p1', 'cancelled']);
    expect((await system.reaches(`${order.id}:order.cancelled`, 'sent')).attempts).toBe(1);
  });

  test("another producer's confirmation leaves first, even if it is published second", async () => {
    const order = anOrder();
    const channel = await system.channel();
    for (const type of ['order.shipped', 'order.confirmed']) {
      channel.publish('bookstore.events', type, Buffer.from(JSON.stringify(anEvent(order, { type }))));
    }
    expect(idsOf(await mailsTo(order.customer.email, 2), order)).toEqual(['confirmed', 'shipped']);
  });

  test('a corrected address holds for later mail, from the API and from other producers', async () => {
    const order = anOrder();
    const email = `right-${order.customer.email}`;
    system.smtp.on('rcpt', '550 5.1.1 User unknown', { to: order.customer.email, times: 1 });
    await system.api.post('/v1/orders', order);
    await system.reaches(confirmationId(order), 'dead');

    await system.operator.post(`/v1/dead-letters/${encodeURIComponent(confirmationId(order))}/replay`, { email });
    await ship(order);
    await system.publish(anEvent(order, { type: 'order.cancelled' }));

    expect(idsOf(await mailsTo(email, 3), order).sort()).toEqual(['cancelled', 'confirmed', 'shipped']);
    expect(system.smtp.mailsTo(order.customer.email)).toEqual([]);
  });

  test('a resend is one more copy, with an id of its own', async () => {
    const order = await system.placeOrder();
    await system.reaches(confirmationId(order), 'sent');
    const path = `/v1/notifications/${encodeURIComponent(confirmationId(order))}/resend`;
    const resend = () => system.operator.post(path, {}, { 'idempotency-key': order.id });
    for (const { body } of [await resend(), await resend()]) expect(body.id).toBe(`${confirmationId(order)}~1`);

    const [first, second] = await Promise.all((await mailsTo(order.customer.email, 2)).map((mail) => mail.parse()));
    expect(second.text).toBe(first.text);
    expect(second.messageId).not.toBe(first.messageId);
  });
});

describe('what shops send', () => {
  test('NUL and half an emoji give a clean mail, and harm no other order', async () => {
    const odd = { ...book({ title: 'Em\0ma \ud83d' }), reference: 'R\0\udc00', metadata: { '\0': '\ud83d' } };
    const orders = await Promise.all([{}, odd, {}].map((fields) => system.placeOrder(fields)));
    orders.push(anOrder(odd));
    await system.publish(anEvent(orders[3]));

    const mails = await Promise.all(orders.map(confirmationOf));
    for (const { text } of [mails[1], mails[3]]) expect(text).toMatch(/Order R ·.*\nEmma \r?\n/s);
  });

  test('a name with a comma, quotes and a line break makes one recipient and no header', async () => {
    const order = await system.placeOrder({ customer: { name: 'Lovelace, "Ada"\r\nBcc: eve@example.com' } });
    const [mail] = await mailsTo(order.customer.email);
    const { to, bcc } = await mail.parse();

    expect(mail.to).toEqual([order.customer.email]);
    expect(to).toEqual([{ name: 'Lovelace, "Ada" Bcc: eve@example.com', address: order.customer.email }]);
    expect(bcc).toBeUndefined();
  });

  test('markup in a title is shown as typed', async () => {
    const title = 'Q&A <b>{{ order.id }}</b>';
    const { text, html } = await confirmationOf(await system.placeOrder(book({ title })));
    expect(text).toContain(title);
    expect(html).toContain('Q&amp;A &lt;b&gt;{{ order.id }}&lt;/b&gt;');
  });

  test('an empty address line, a null carrier and a lower-case currency are accepted', async () => {
    const order = await system.placeOrder({ currency: 'eur', shippingAddress: ['1 High St', '', 'London'] });
    expect(await ship(order, { carrier: null })).toMatchObject({ status: 200, body: { currency: 'EUR' } });
    expect((await confirmationOf(order)).html).toContain('1 High St<br>London');
  });

  test.for([
    ['HUF', 499000, '4,990.00'],
    ['KWD', 1250, '1.250'],
    ['JPY', 1200, '1,200'],
  ])('a price in %s is shown in its own unit', async ([currency, unitPrice, shown]) => {
    const { text } = await confirmationOf(await system.placeOrder({ currency, ...book({ unitPrice }) }));
    expect(/Total: \D+([\d.,]+)/.exec(text)[1]).toBe(shown);
  });

  test('an id too long for a JSON number is refused, not rounded', async () => {
    const body = JSON.stringify(anOrder({ id: 0 })).replace('"id":0', '"id":820982911946154508');
    expect(await system.api.post('/v1/orders', body)).toMatchObject({
      status: 400,
      body: { errors: [{ pointer: '/id', detail: expect.stringContaining('as a string') }] },
    });
    expect((await system.api.get('/v1/orders/820982911946154500')).status).toBe(404);
  });

  test('the largest order, with the deepest metadata, is mailed and shipped', async () => {
    const items = Array.from({ length: 1000 }, (_, n) => ({
      title: `${'<'.repeat(950)}${n}`,
      quantity: 1,
      unitPrice: 1,
    }));
    const metadata = JSON.parse(`${'{"a":'.repeat(15)}1${'}'.repeat(15)}`);
    const order = await system.placeOrder({ items, metadata });
    await ship(order, { metadata });

    for (const mail of await mailsTo(order.customer.email, 2)) expect((await mail.parse()).text).toContain('<999');
  });

  test('an invalid event is listed with its field, and is mailed once it is published right', async () => {
    const order = anOrder();
    await system.publish(anEvent({ ...order, ...book({ unitPrice: 12.99 }) }));
    expect(await system.reaches(confirmationId(order), 'dead')).toMatchObject({
      reason: 'invalid_message',
      lastError: expect.stringContaining('/order/items/0/unitPrice'),
    });

    await system.publish(anEvent(order));
    expect((await confirmationOf(order)).text).toContain('€17.98');
  });
});

describe('international addresses', () => {
  test('go to a server that offers SMTPUTF8', async () => {
    const order = await system.placeOrder({ customer: { email: 'çağrı@example.com' } });
    expect((await confirmationOf(order)).to[0].address).toBe('çağrı@example.com');
  });

  test('without SMTPUTF8, a domain is sent as punycode and a local part is listed', async ({ startSystem }) => {
    const old = await startSystem({ smtp: { hideSMTPUTF8: true } });
    const local = await old.placeOrder({ customer: { email: 'çağrı@example.com' } });
    const domain = await old.placeOrder({ customer: { email: 'ada@bücher.example' } });

    expect((await old.reaches(confirmationId(local), 'dead')).lastError).toContain('SMTPUTF8');
    await old.reaches(confirmationId(domain), 'sent');
    expect(old.smtp.mails.map(({ raw }) => /^To: .*<(.*)>/m.exec(`${raw}`)[1])).toEqual(['ada@xn--bcher-kva.example']);
  });
});
