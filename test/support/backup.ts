import { execFile } from 'node:child_process';
import { join } from 'node:path';
import { promisify } from 'node:util';
import type { System } from './system.ts';

/** Runs one of Postgres's own programs, and returns what it printed. */
export async function postgresTool(system: System, name: string, ...args: string[]) {
  const program = join(system.stores.postgresBin ?? '', name);
  return (await promisify(execFile)(program, args, { maxBuffer: 256 * 1024 * 1024 })).stdout;
}

export const dump = (system: System, ...flags: string[]) =>
  postgresTool(system, 'pg_dump', ...flags, system.databaseUrl);
