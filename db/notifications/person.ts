import { domainToUnicode } from 'node:url';
import { withAsciiDomain } from '../../domain/address.ts';

/** An address in lower case, with its domain both in punycode and in its own script. */
export function spellingsOf(address: string): string[] {
  const typed = address.toLowerCase();
  const inScript = typed.replace(/[^@]*xn--[^@]*$/, (domain) => domainToUnicode(domain) || domain);
  return [...new Set([typed, withAsciiDomain(typed), inScript])];
}
