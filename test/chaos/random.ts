import { hash } from 'node:crypto';

/** The same seed gives the same numbers. */
export function seeded(seed: string) {
  let drawn = 0;
  const next = () => hash('sha256', `${seed} ${drawn++}`, 'buffer').readUInt32BE() / 2 ** 32;
  return {
    next,
    between: (low: number, high: number) => low + Math.floor(next() * (high - low + 1)),
    shuffle: <T>(items: T[]) =>
      items
        .map((item) => ({ item, rank: next() }))
        .sort((a, b) => a.rank - b.rank)
        .map(({ item }) => item),
  };
}
