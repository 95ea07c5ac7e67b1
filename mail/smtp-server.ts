import { BlockList, isIP } from 'node:net';
import type { SMTPConnectionOptions } from 'nodemailer/lib/smtp-connection';

export type SmtpServer = {
  options: SMTPConnectionOptions;
  login?: { user: string; pass: string };
  replyTimeoutMs: number;
};

const loopback = new BlockList();
loopback.addSubnet('127.0.0.0', 8);
loopback.addAddress('::1', 'ipv6');

/** How to reach the server in an `smtp://` or `smtps://` URL. Certificates are always checked. */
export function smtpServerAt(
  address: string,
  { ca, replyTimeoutMs }: { ca?: string; replyTimeoutMs: number },
): SmtpServer {
  const url = new URL(address);
  const host = url.hostname.replace(/^\[|\]$/g, '');
  const secure = url.protocol === 'smtps:';
  const login = url.username
    ? { user: decodeURIComponent(url.username), pass: decodeURIComponent(url.password) }
    : undefined;
  const local = host === 'localhost' || (isIP(host) !== 0 && loopback.check(host, isIP(host) === 6 ? 'ipv6' : 'ipv4'));
  return {
    options: {
      host,
      port: Number(url.port) || (secure ? 465 : 587),
      secure,
      // Left to itself, nodemailer logs in over a connection that it could not encrypt.
      requireTLS: !secure && (ca !== undefined || (login !== undefined && !local)),
      tls: { ca },
    },
    login,
    replyTimeoutMs,
  };
}
