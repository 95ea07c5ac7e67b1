import { once } from 'node:events';
import { buffer } from 'node:stream/consumers';
import { SMTPServer } from 'smtp-server';
import { freePort, LOOPBACK } from '../ports.ts';
import { Mailbox } from './mailbox.ts';
import { buildInboxApp, type Refusals } from './web.ts';

const PREFERRED_PORT = 8025;

export interface Inbox {
  smtpUrl: string;
  url: string;
  stop(): Promise<void>;
}

/** A mail server that passes nothing on, and the page that shows what it took. */
export async function startInbox(dir: string): Promise<Inbox> {
  const mailbox = new Mailbox(dir);
  const refusals: Refusals = { left: 0 };

  const smtp = new SMTPServer({
    disabledCommands: ['AUTH', 'STARTTLS'],
    disableReverseLookup: true,
    closeTimeout: 100,
    onRcptTo(_address, _session, done): void {
      if (refusals.left === 0) {
        done();
        return;
      }
      refusals.left--;
      done(
        Object.assign(new Error('5.1.1 User unknown (the inbox was told to refuse this mail)'), { responseCode: 550 }),
      );
    },
    onData(stream, { envelope }, done): void {
      const to = envelope.rcptTo.map(({ address }) => address).join(', ');
      buffer(stream)
        .then((raw) => mailbox.add(raw, to))
        .then((id) => done(null, `Ok: kept as ${id}`), done);
    },
  });
  // A client that hangs up is reported here, and is no fault of the inbox.
  smtp.on('error', () => {});
  const smtpPort = await freePort();
  await once(smtp.listen(smtpPort, LOOPBACK), 'listening');

  const app = buildInboxApp(mailbox, refusals);
  const url = await app.listen({ host: LOOPBACK, port: await freePort(PREFERRED_PORT) });
  return {
    smtpUrl: `smtp://${LOOPBACK}:${smtpPort}`,
    url,
    async stop(): Promise<void> {
      await Promise.all([app.close(), new Promise<void>((resolve) => smtp.close(resolve))]);
    },
  };
}
