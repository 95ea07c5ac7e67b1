import { createTransport } from 'nodemailer';
import { describe, expect } from 'vitest';
import { query } from './stores.ts';
import { test } from './test.ts';
import { until } from './until.ts';

const send = (url: string, to = 'ada@example.com') =>
  createTransport(url).sendMail({ from: 'shop@example.com', to, text: 'Hi', headers: { 'X-Notification-ID': 'n1' } });

describe('the faults that other tests rely on', () => {
  test('the mail server refuses at each stage, and records only what it took', async ({ startSystem }) => {
    const { smtp } = await startSystem({ services: [] });
    for (const stage of ['connect', 'auth', 'mail', 'rcpt', 'data', 'dot'] as const) {
      smtp.on(stage, `554-5.7.1 Not at\n554 5.7.1 ${stage}`, { times: 1 });
      await expect(send(smtp.url.replace('//', '//u:p@'))).rejects.toThrow(`554 5.7.1 ${stage}`);
    }
    expect(smtp.mails).toHaveLength(0);

    smtp.on('reply', 'hang-up', { times: 1 });
    await expect(send(smtp.url)).rejects.toThrow();
    expect(smtp.mailsFor('n1')).toHaveLength(1);
  });

  test('the mail server holds one recipient, stops and starts', async ({ startSystem }) => {
    const { smtp } = await startSystem({ services: [] });
    const hold = smtp.hold('data', { to: 'slow@example.com' });
    const slow = send(smtp.url, 'slow@example.com');
    await hold.reached();
    await send(smtp.url);
    hold.release();
    await slow;
    expect(smtp.mails.map((mail) => mail.to)).toEqual([['ada@example.com'], ['slow@example.com']]);

    await smtp.stop();
    await expect(send(smtp.url)).rejects.toThrow('ECONNREFUSED');
    await smtp.start();
    await send(smtp.url);
  });

  test('the proxy loses a request, or only its answer', async ({ startSystem }) => {
    const { proxy, sql } = await startSystem({ services: [], proxied: true });
    await sql('create table marks (n int)');
    proxy.postgres.when('toServer', 'insert', (link) => link.cut());
    await expect(query(proxy.postgres.url, 'insert into marks values (1)')).rejects.toThrow();

    proxy.postgres.when('toServer', 'insert', (link) => link.drop('toClient'));
    const unanswered = query(proxy.postgres.url, 'insert into marks values (2)');
    await until(async () => (await sql('select from marks')).length);
    proxy.postgres.cut();
    await expect(unanswered).rejects.toThrow();
    expect(await sql('select n from marks')).toEqual([{ n: 2 }]);
  });

  test('the proxy refuses, goes silent and recovers', async ({ startSystem }) => {
    const { proxy, smtp } = await startSystem({ services: [], proxied: true });
    proxy.smtp.refuse();
    await expect(send(proxy.smtp.url)).rejects.toThrow('ECONNREFUSED');
    await proxy.smtp.restore();

    proxy.smtp.silence();
    const sending = send(proxy.smtp.url);
    await until(() => smtp.seen.connect === 1);
    await send(smtp.url);
    expect(smtp.mails).toHaveLength(1);
    await proxy.smtp.restore();
    await sending;
    expect(smtp.mails).toHaveLength(2);
  });

  test('a policy makes a full queue refuse', async ({ startSystem }) => {
    const system = await startSystem({ services: [] });
    await system.setPolicy({ 'max-length': 0, overflow: 'reject-publish' }, 'small');
    const channel = await system.channel();
    await channel.assertQueue('small');
    channel.sendToQueue('small', Buffer.from('x'));
    await expect(channel.waitForConfirms()).rejects.toThrow('nack');
  });
});
