import { InvalidArgumentError, Option } from 'commander';

/** The timed orders should meet compiled code and open connections. */
export const warmUpFlag = countFlag('--warm-up <n>', 'untimed orders for each worker before them', 10_000);

export function countFlag(flags: string, description: string, fallback: number): Option {
  return new Option(flags, description).default(fallback).argParser(parseCount);
}

export function countsFlag(flags: string, description: string, fallback: number[]): Option {
  return new Option(flags, description).default(fallback).argParser((text) => text.split(',').map(parseCount));
}

/** A comma-separated choice among `all`, which is also the default. */
export function subsetFlag(flags: string, all: string[]): Option {
  return new Option(flags, `any of ${all.join(',')}`).default(all, 'all').argParser((text) => {
    const chosen = text.split(',');
    if (!chosen.every((name) => all.includes(name))) throw new InvalidArgumentError(`Choose among ${all.join(',')}.`);
    return chosen;
  });
}

function parseCount(text: string): number {
  if (!/^[1-9]\d*$/.test(text)) throw new InvalidArgumentError('Give a whole number above zero.');
  return Number(text);
}
