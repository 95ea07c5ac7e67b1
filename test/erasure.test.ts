import { dump } from './support/backup.ts';
import { anEvent, anOrder, confirmationId } from './support/orders.ts';
import { test } from './support/test.ts';
import { until } from './support/until.ts';
import { drained, refusedOrders, sentOrder } from './support/work-list.ts';

const EMAIL = 'çağla+kitap@example.com';
const NAME = 'Zarathustra Quillfeather';
const PERSON = {
  customer: { email: 'Çağla+Kitap@Example.com', name: NAME },
  reference: 'REF-QUILL',
  shippingAddress: ['7 Quill Lane'],
};

const erase = async (system, email, more?) => (await system.operator.post('/v1/erasures', { email, ...more })).body;
const act = (system, order, action, body?) =>
  system.operator.post(`/v1/dead-letters/${confirmationId(order)}/${action}`, body);

/** With the bytes columns decoded, since a dump shows them in hex. */
async function everythingStored(system) {
  const text = (await dump(system)).replace(/\\\\x([0-9a-f]+)/g, (_, hex) => Buffer.from(hex, 'hex').toString());
  return text.replaceAll('\0', '').toLowerCase();
}

async function refused(system, fields) {
  await drained(system);
  const stop = system.smtp.on('rcpt', ({ to }) => `550 5.1.1 <${to}> is unknown`);
  const order = await system.placeOrder(fields);
  await system.reaches(confirmationId(order), 'dead');
  stop();
  return order;
}

test.concurrent('after an erasure a dump holds no trace of the person, and others keep their data', async ({
  startSystem,
  expect,
}) => {
  const system = await startSystem();
  const sent = await sentOrder(system, PERSON);
  await system.operator.post(`/v1/notifications/${confirmationId(sent)}/resend`, {}, { 'idempotency-key': 'k' });
  const dead = await refused(system, PERSON);
  const movedAway = await refused(system, PERSON);
  await act(system, movedAway, 'replay', { email: 'quill.new@example.com' });
  const movedHere = await refused(system, { customer: { email: 'quill.typo@example.com', name: NAME } });
  await act(system, movedHere, 'replay', { email: EMAIL });
  const rewritten = await refused(system, PERSON);
  await act(system, rewritten, 'replay', {
    event: anEvent({ ...rewritten, customer: { email: 'quill.work@example.com' } }),
  });

  const [bystander, readdressed] = await refusedOrders(system, 2);
  await act(system, bystander, 'discard', { note: `Phoned by ${EMAIL.toUpperCase()}.` });
  await system.publish(anEvent({ ...bystander, ...PERSON }));
  await act(system, readdressed, 'replay', { email: 'elsewhere@example.com' });
  await system.publish(anEvent({ ...readdressed, ...PERSON }, { type: 'order.shipped' }));
  await system.reaches(`${readdressed.id}:order.shipped`, 'sent');
  await system.publish(`{"to": "\\u00e7a\\u011fla\\u002Bkitap@example.com", "name": "${NAME}"`);
  await system.publish(anEvent(anOrder({ ...PERSON, currency: 'euros' })));
  await system.publish(
    anEvent({ ...anOrder({ customer: { email: 'nowhere', name: NAME } }), id: sent.id }, { type: 'sold' }),
    {},
    'order.confirmed',
  );
  await system.publish(`${NAME} ordered a book`);
  const invalid = async () => (await system.operator.get('/v1/dead-letters?reason=invalid_message')).body.items;
  await until(async () => (await invalid()).length === 4);
  const [{ id: scrawl }] = await system.sql('select id from notifications where raw = $1', [
    Buffer.from(`${NAME} ordered a book`),
  ]);
  await system.operator.post(`/v1/dead-letters/${scrawl}/replay`, { event: anEvent(anOrder(PERSON)) });
  await drained(system);
  await system.operator.post('/v1/pause');
  const gift = await system.placeOrder({ metadata: { card: 'For\nÇAĞLA+KITAP@example.com!' } });
  const queued = await system.placeOrder(PERSON);

  const before = await everythingStored(system);
  const foreseen = await erase(system, EMAIL, { dryRun: true });
  expect(foreseen).toEqual({ dryRun: true, orders: 9, notifications: 14, discarded: 5, mentions: 3 });
  expect(before).toContain('quill');
  expect(await everythingStored(system)).toContain('quill');
  expect(await erase(system, ` ${EMAIL.toUpperCase()} `)).toEqual({ ...foreseen, dryRun: false });

  const after = await everythingStored(system);
  expect(after.match(/.*(quill|kitap).*/g)).toBeNull();
  expect(await system.notification(confirmationId(bystander))).toMatchObject({
    recipient: bystander.customer.email,
    history: expect.arrayContaining([expect.objectContaining({ detail: 'Phoned by (erased).' })]),
  });
  expect(system.logs(1000).toLowerCase()).not.toContain('kitap');

  const mails = system.smtp.mails.length;
  await system.operator.post('/v1/resume');
  expect((await act(system, dead, 'replay', { email: 'again@example.com' })).status).toBe(409);
  expect((await system.api.post('/v1/orders', sent)).headers.get('idempotent-replayed')).toBe('true');
  expect((await system.api.post(`/v1/orders/${sent.id}/ship`)).status).toBe(200);
  await system.publish(anEvent(queued));
  await system.publish(anEvent(queued, { type: 'order.cancelled' }));
  await system.reaches(`${queued.id}:order.cancelled`, 'discarded');
  expect((await system.reaches(confirmationId(gift), 'sent')).event.order.metadata).toEqual({ card: 'For\n(erased)!' });
  expect(system.smtp.mails).toHaveLength(mails + 1);
  expect((await system.notification(confirmationId(sent))).state).toBe('sent');
  expect(await everythingStored(system)).not.toMatch(/quill|kitap/);
});

test.concurrent('an erasure leaves alone the customers whose addresses only contain this one', async ({
  startSystem,
  expect,
}) => {
  const system = await startSystem();
  const others = [
    'nada@example.com',
    'jo.ada@example.com',
    "d'ada@example.com",
    'ada@example.com.tr',
    'ada@example.community',
    'r&ada@example.com',
  ];
  for (const email of others) {
    await act(system, await refused(system, { customer: { email } }), 'replay', { email: `x${email}` });
    await drained(system);
    await system.publish(`Unreadable, from ${email}.`);
  }
  await system.publish(Buffer.from('{"email": "ADA@example.com"}', 'utf16le'));
  await until(async () => (await system.operator.get('/v1/status')).body.counts.dead === others.length + 1);
  expect(await erase(system, 'ada@example.com')).toMatchObject({ orders: 0, notifications: 1, mentions: 0 });
  expect((await system.operator.post('/v1/erasures', { email: '@example.com' })).status).toBe(400);
});

test.concurrent("an address in another customer's reference goes from the subject too", async ({
  startSystem,
  expect,
}) => {
  const system = await startSystem();
  const id = confirmationId(await system.placeOrder({ reference: 'for gift@example.com' }));
  expect((await system.reaches(id, 'sent')).subject).toContain('gift@example.com');
  expect(await erase(system, 'gift@example.com')).toMatchObject({ orders: 0, mentions: 1 });
  expect(await everythingStored(system)).not.toContain('gift@example.com');
});

test.concurrent("an address goes from the server's replies to other customers' mail", async ({
  startSystem,
  expect,
}) => {
  const system = await startSystem();
  system.smtp.on('rcpt', `550 5.2.2 <quill@example.com> is full`, { to: 'alias@example.com' });
  system.smtp.on('reply', '250 Forwarded to Quill@example.com, not to aquill@example.com', { to: 'team@example.com' });
  const dead = confirmationId(await system.placeOrder({ customer: { email: 'alias@example.com' } }));
  const sent = confirmationId(await system.placeOrder({ customer: { email: 'team@example.com' } }));
  await system.reaches(dead, 'dead');
  await system.reaches(sent, 'sent');

  expect(await erase(system, 'quill@example.com')).toMatchObject({ orders: 0, notifications: 0, mentions: 3 });
  expect(await everythingStored(system)).not.toMatch(/\bquill/);
  expect(await system.notification(dead)).toMatchObject({
    state: 'dead',
    recipient: 'alias@example.com',
    lastError: '550 5.2.2 <(erased)> is full',
  });
  expect((await system.notification(sent)).smtpResponse).toBe('250 Forwarded to (erased), not to aquill@example.com');
});

test.concurrent.for([
  ['dot', undefined, 'sent', 1],
  ['dot', '550 5.1.1 No quill here', 'discarded', 0],
  ['reply', 'hang-up', 'discarded', 1],
  ['data', undefined, 'discarded', 0],
])(
  'an erasure while the server is at %s, which then says %s, ends in %s',
  async ([stage, answer, state, copies], { startSystem, expect }) => {
    const system = await startSystem();
    const hold = system.smtp.hold(stage);
    const id = confirmationId(await system.placeOrder(PERSON));
    await hold.reached();
    await erase(system, EMAIL);
    expect(await everythingStored(system)).not.toMatch(/quill|kitap/);

    hold.release(answer);
    expect(await system.reaches(id, state)).toMatchObject({ recipient: null, smtpResponse: null, lastError: null });
    await sentOrder(system);
    expect(system.smtp.mailsFor(id)).toHaveLength(copies);
    expect(await everythingStored(system)).not.toMatch(/quill|kitap/);
  },
);
