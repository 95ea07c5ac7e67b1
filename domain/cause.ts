import { hash } from 'node:crypto';
import type { Reason } from './states.ts';

/** When every address of a host refuses the connection, Node's error has a code and no message. */
export function messageOf(error: unknown): string {
  const { message, code } = error as NodeJS.ErrnoException;
  return message || String(code);
}

/** Server replies quote addresses, which must not reach a log or the status. */
export function withoutAddresses(text: string): string {
  return text.replace(/\S+/g, (word) => (word.includes('@') ? '<address>' : word));
}

/** Names a cause, the same whichever address, host, queue id or position its message quotes. */
export function causeGroup(reason: Reason, error: string): string {
  const status = /^\d{3}[ -](?:\d\.\d+\.\d+)?/.exec(error)?.[0] ?? '';
  const wording = withoutAddresses(error)
    .split(/\s+/)
    .filter((word) => !/\d|\w\.\w|^<|^[A-Z]{10,}\W?$|[a-z][A-Z].*[a-z][A-Z]/.test(word) || word.startsWith('/'))
    .join(' ')
    .replace(/\d+/g, '');
  return hash('sha256', `${reason} ${status} ${wording}`).slice(0, 12);
}
