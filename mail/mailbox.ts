import { hash } from 'node:crypto';
import { emailAddress, withAsciiDomain } from '../domain/address.ts';

export interface Mailbox {
  name: string;
  address: string;
}

const NAMED = /^(?:"((?:[^"\\]|\\.)*)"|([^<>]*?))\s*<([^<>]+)>$/;

/** Reads `address` or `Name <address>`. The name needs no quotes, even with a comma in it; a list is refused. */
export function parseMailbox(text: string): Mailbox | undefined {
  const [, quoted, bare = '', written = text] = NAMED.exec(text.trim()) ?? [];
  if (/\S@\S+\s*[,;]/.test(bare)) return undefined;
  const address = written.trim();
  // A customer's address never ends in @localhost, but a sender's may.
  if (!emailAddress.safeParse(address.replace(/@localhost$/i, '@example.com')).success) return undefined;
  return { name: quoted?.replace(/\\(.)/g, '$1') ?? bare, address };
}

/** The `Message-ID`, angle brackets included, that every attempt to send this notification carries. */
export function messageIdOf(notificationId: string, fromAddress: string): string {
  const sender = withAsciiDomain(fromAddress);
  return `<${opaqueKeyOf(notificationId, sender)}${sender.slice(sender.lastIndexOf('@'))}>`;
}

export function opaqueKeyOf(notificationId: string, address: string): string {
  return hash('sha256', `${notificationId} ${address}`, 'hex').slice(0, 32);
}
