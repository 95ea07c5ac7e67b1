import { fileURLToPath } from 'node:url';
import fastifyStatic from '@fastify/static';
import Fastify, { type FastifyInstance } from 'fastify';
import { simpleParser } from 'mailparser';
import { LOOPBACK } from '../ports.ts';
import type { Mailbox } from './mailbox.ts';

export interface Refusals {
  /** How many of the next mails get a 550. */
  left: number;
}

type OneMail = { Params: { id: string } };

const PAGE_POLICY = "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'";
// A mail may style itself, show images and open links. It runs no script and has no origin.
const MAIL_POLICY =
  "sandbox allow-popups allow-popups-to-escape-sandbox; default-src 'none'; style-src 'unsafe-inline'; img-src * data:";

const refusalsBody = {
  type: 'object',
  required: ['left'],
  properties: { left: { type: 'integer', minimum: 0, maximum: 1000 } },
};

export function buildInboxApp(mailbox: Mailbox, refusals: Refusals): FastifyInstance {
  const app = Fastify({ forceCloseConnections: true });

  function rawOf(id: string): Buffer {
    const raw = mailbox.raw(Number(id));
    if (!raw) throw Object.assign(new Error('There is no such mail.'), { statusCode: 404 });
    return raw;
  }

  // The inbox has no key, so a web site that points its own name at loopback must not reach it.
  app.addHook('onRequest', async (request, reply) => {
    reply.headers({ 'content-security-policy': PAGE_POLICY, 'x-content-type-options': 'nosniff' });
    if (![LOOPBACK, 'localhost'].includes(request.hostname)) return reply.code(403).send(`Use ${LOOPBACK}.`);
  });

  app.register(fastifyStatic, { root: fileURLToPath(new URL('./page', import.meta.url)) });

  app.get('/mails', async () => ({ items: mailbox.latest, total: mailbox.total, refusals: refusals.left }));

  app.get<OneMail>('/mails/:id', async ({ params }) => {
    const mail = await simpleParser(rawOf(params.id));
    const people = [mail.from, mail.to].map((field) =>
      [field ?? []].flat().flatMap(({ value }) => value.map(({ name, address }) => `${name} <${address}>`.trim())),
    );
    const [from, to] = people.map((list) => list.join(', '));
    const headers = mail.headerLines.map(({ line }) => line).join('\n');
    return {
      from,
      to,
      subject: mail.subject,
      text: mail.text,
      headers,
      notification: mail.headers.get('x-notification-id'),
    };
  });

  app.get<OneMail>('/mails/:id/html', async ({ params }, reply) => {
    const { html } = await simpleParser(rawOf(params.id));
    reply.type('text/html; charset=utf-8').header('content-security-policy', MAIL_POLICY);
    return `${html || ''}<base target="_blank">`;
  });

  app.get<OneMail>('/mails/:id/raw', async ({ params }, reply) => {
    const raw = rawOf(params.id);
    reply.type('message/rfc822').header('content-disposition', `attachment; filename="${Number(params.id)}.eml"`);
    return raw;
  });

  app.put<{ Body: Refusals }>('/refusals', { schema: { body: refusalsBody } }, async ({ body }) => {
    refusals.left = body.left;
    return refusals;
  });

  return app;
}
