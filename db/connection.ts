import type pg from 'pg';
import { UNKNOWN_CA, WRONG_HOST } from '../domain/tls.ts';

export const CONNECT_TIMEOUT_MS = 5_000;

/** pg's settings for a URL as libpq's users write it. Only `sslmode=no-verify` encrypts without a check. */
export function connectionTo(address: string): pg.ClientConfig {
  const url = new URL(address);
  const options = url.searchParams;
  // To libpq, this means the public authorities. pg would look for a file of that name.
  if (options.get('sslrootcert') === 'system') {
    options.delete('sslrootcert');
    options.set('sslmode', 'verify-full');
  }
  const mode = options.get('sslmode') ?? '';
  if (mode === 'verify-ca' && options.has('sslrootcert')) options.set('uselibpqcompat', 'true');
  // pg checks the certificate in these modes too, but warns on stderr that a later version will not.
  else if (/^(prefer|require|verify-ca)$/.test(mode) && !options.has('uselibpqcompat')) {
    options.set('sslmode', 'verify-full');
  }
  return {
    connectionString: url.href,
    connectionTimeoutMillis: CONNECT_TIMEOUT_MS,
    enableChannelBinding: options.get('channel_binding') === 'require',
  } as pg.ClientConfig;
}

/** Adds what to change to a message that is about TLS. */
export function withTlsAdvice(message: string): string {
  if (/no encryption|SSL off|SSL (connection )?(is )?required|connection is insecure/i.test(message)) {
    return `${message}. If the server wants TLS, add sslmode=verify-full to DATABASE_URL`;
  }
  if (/does not support SSL/.test(message)) return `${message}: turn TLS on there, or set sslmode=disable`;
  if (WRONG_HOST.test(message)) {
    return `${message}. Use the host that the certificate names, or sslmode=verify-ca with sslrootcert`;
  }
  if (UNKNOWN_CA.test(message)) {
    return `${message}: add sslrootcert=<the CA's file> to DATABASE_URL, or sslmode=no-verify if there is none to be had`;
  }
  return message;
}
