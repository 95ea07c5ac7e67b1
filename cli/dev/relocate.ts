import { chmodSync } from 'node:fs';
import { join } from 'node:path';
import { list, readIfExists, writeWhole } from './files.ts';

function patch(file: string, text: RegExp, replacement: string): void {
  const script = readIfExists(file);
  if (!script) return;
  writeWhole(file, script.replace(text, replacement));
  chmodSync(file, 0o755);
}

/** Where conda-forge's and Debian's packages keep RabbitMQ's scripts. */
export function rabbitMqScriptFolders(prefix: string): string[] {
  const debian = join(prefix, 'usr/lib/rabbitmq/lib');
  return [...list(debian).map((name) => join(debian, name, 'sbin')), join(prefix, 'lib/rabbitmq/sbin')];
}

/** Makes the launch scripts of a fresh install work from the cache, whose path may hold spaces. */
export function relocateRabbitMq(prefix: string): void {
  for (const sbin of rabbitMqScriptFolders(prefix)) {
    // Every path that this would give is set at start.
    patch(join(sbin, 'rabbitmq-defaults'), /^SYS_PREFIX=.*/m, 'SYS_PREFIX=');
    const unquotedPaths = /(?<=dirname |local path=|^\. )\$(SCRIPT_PATH|1|\{RABBITMQ_SCRIPTS_DIR\})/gm;
    patch(join(sbin, 'rabbitmq-env'), unquotedPaths, '"$&"');
  }
  const erlang = join(prefix, 'usr/lib/erlang');
  for (const folder of ['.', ...list(erlang).filter((name) => name.startsWith('erts-'))]) {
    patch(join(erlang, folder, 'bin/erl'), /ROOTDIR=\/usr\/lib\/erlang/g, 'ROOTDIR="$ERL_ROOTDIR"');
  }
}
