import { existsSync } from 'node:fs';
import { parseEnv } from 'node:util';
import { type Env, readSettingFile } from '../runtime/settings.ts';

/** The environment, over the `.env` file in the working folder. */
export function readEnv(): Env {
  if (!existsSync('.env')) return process.env;
  // In a shell, a "#" inside a value is part of it, as in a colour or a password. Node would cut the value there.
  const text = readSettingFile('.env', '.env').replace(/^([ \t]*(?:export +)?\w+=)([^\s"'`]*#[^\s`]*)/gm, '$1`$2`');
  return { ...parseEnv(text), ...process.env };
}
