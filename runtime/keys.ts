import { hash, timingSafeEqual } from 'node:crypto';

export type Caller = { name: string; role: 'shop' | 'operator' | 'support' };

/** Returns a function from an `Authorization` header to its caller. How long it takes says nothing about any key. */
export function createKeyring(keys: (Caller & { key: string })[]): (authorization?: string) => Caller | undefined {
  const known = keys.map(({ key, name, role }) => ({ digest: hash('sha256', key, 'buffer'), caller: { name, role } }));
  return (authorization = '') => {
    const digest = hash('sha256', /^bearer +(\S+)$/i.exec(authorization)?.[1] ?? '', 'buffer');
    return known.filter((entry) => timingSafeEqual(entry.digest, digest))[0]?.caller;
  };
}
