import { existsSync } from 'node:fs';
import { parseEnv } from 'node:util';
import { type Env, readSettingFile } from '../runtime/settings.ts';

const UNQUOTED = /^([ \t]*(?:export +)?\w+[ \t]*=)(?![ \t]*["'`])([^`\r\n]*)/gm;

/** The environment, over the `.env` file in the working folder. */
export function readEnv(): Env {
  if (!existsSync('.env')) return process.env;
  // In a shell, a "#" inside a value is part of it, as in a colour or a password. Node would cut the value there.
  const text = readSettingFile('.env', '.env').replace(UNQUOTED, (line, name: string, value: string) =>
    value.includes('#') ? `${name}\`${value.replace(/\s#.*/, '').trim()}\`` : line,
  );
  // NAME and NAME_FILE are one setting, so either one in the environment replaces both.
  const unshadowed = Object.entries(parseEnv(text)).filter(
    ([name]) => !process.env[`${name}_FILE`] && !process.env[name.replace(/_FILE$/, '')],
  );
  return { ...Object.fromEntries(unshadowed), ...process.env };
}
