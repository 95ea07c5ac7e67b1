import { randomBytes } from 'node:crypto';
import { existsSync, readdirSync, readFileSync, renameSync, writeFileSync } from 'node:fs';
import { delimiter, join } from 'node:path';

export function readIfExists(file: string): string | undefined {
  try {
    return readFileSync(file, 'utf8');
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === 'ENOENT') return undefined;
    throw error;
  }
}

export function list(folder: string): string[] {
  return existsSync(folder) ? readdirSync(folder) : [];
}

/** Writes a private file that is either whole or absent. */
export function writeWhole(file: string, content: string | Buffer): void {
  writeFileSync(`${file}.tmp`, content, { mode: 0o600, flush: true });
  renameSync(`${file}.tmp`, file);
}

/** A random secret, made at the first call and kept in the file. */
export function keptSecret(file: string): string {
  if (!existsSync(file)) writeWhole(file, randomBytes(16).toString('hex'));
  return readFileSync(file, 'utf8').trim();
}

export function allOnPath(program: string): string[] {
  const folders = process.env.PATH?.split(delimiter) ?? [];
  return folders.map((folder) => join(folder, program)).filter((file) => existsSync(file));
}
