import { chownSync, existsSync, mkdirSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import pRetry from 'p-retry';
import { findBinaries } from './binaries.ts';
import { Daemon } from './daemon.ts';
import { keptSecret, readIfExists } from './files.ts';
import { isRoot } from './install.ts';
import { freePort, LOOPBACK } from './ports.ts';
import { type Server, type ServerOptions, serverHandle } from './server.ts';

export interface PostgresOptions extends ServerOptions {
  /** Written into the data folder for the server alone: `server.crt` and `server.key` are all that `ssl = on` needs. */
  files?: Record<string, string | Buffer>;
}

const USER = 'bookstore';
const NOBODY = 65534;

const SETTINGS = [
  `listen_addresses = '${LOOPBACK}'`,
  "unix_socket_directories = ''",
  'max_connections = 300',
  'shared_buffers = 512MB',
  'max_wal_size = 4GB',
];

/** A private Postgres on loopback. Its URL names the `postgres` database and a superuser. */
export async function startPostgres(options: PostgresOptions): Promise<Server> {
  const dir = resolve(options.dir);
  const data = join(dir, 'data');
  const version = readIfExists(join(data, 'PG_VERSION'))?.trim();
  const binaries = await findBinaries('postgresql', { dir, version }, options);
  options.report?.(`Starting Postgres ${binaries.version}`);

  // Postgres refuses root, and the user it runs as instead may be shut out of a folder above this one.
  // It then reaches its own folder through an inherited descriptor, so no permission has to change.
  const inside = isRoot ? '/proc/self/fd/3' : dir;
  const user = isRoot ? { uid: NOBODY, gid: NOBODY } : {};
  const own = (path: string): void => (isRoot ? chownSync(path, NOBODY, NOBODY) : undefined);
  const common = { dir, passDir: isRoot, options: { ...user, env: binaries.env }, signal: options.signal };

  mkdirSync(dir, { recursive: true, mode: 0o700 });
  const password = keptSecret(join(dir, 'password'));
  own(dir);
  own(join(dir, 'password'));

  if (!existsSync(data)) {
    const args = ['-D', `${inside}/new`, '-U', USER, `--pwfile=${inside}/password`];
    args.push('--auth=scram-sha-256', '--encoding=UTF8', `--locale=${binaries.env.LANG}`);
    const command = join(binaries.bin, 'initdb');
    const initdb = new Daemon({ ...common, name: 'initdb', command, args, stopSignal: 'SIGTERM' });
    await initdb.stop();
    rmSync(join(dir, 'new'), { recursive: true, force: true, maxRetries: 5 });
    await initdb.start();
    await initdb.stop();
    renameSync(join(dir, 'new'), data);
  }

  const pidFile = join(data, 'postmaster.pid');
  const daemon = new Daemon({
    ...common,
    name: 'postgres',
    command: join(binaries.bin, 'postgres'),
    args: ['-D', `${inside}/data`],
    stopSignal: 'SIGINT',
    isReady: () => /^ready/m.test(readIfExists(pidFile) ?? ''),
  });
  await daemon.stop();

  const port = await freePort(options.port);
  const config = [...SETTINGS, `port = ${port}`, ...(options.config ?? []), ''].join('\n');
  for (const [name, content] of Object.entries({ 'postgresql.conf': config, ...options.files })) {
    writeFileSync(join(data, name), content, { mode: 0o600 });
    own(join(data, name));
  }

  async function start(): Promise<void> {
    await daemon.stop();
    // A stale file could name a reused pid. The shared memory still keeps a second server out,
    // and a killed server's backends hold it for a moment.
    rmSync(pidFile, { force: true });
    await pRetry(() => daemon.start(), {
      retries: 100,
      factor: 1,
      minTimeout: 200,
      shouldRetry: ({ error }) => error.message.includes('is still in use'),
    });
  }

  await start();
  return serverHandle(daemon, binaries, {
    url: `postgres://${USER}:${password}@${LOOPBACK}:${port}/postgres`,
    port,
    start,
    stop: () => daemon.stop(),
    kill: () => daemon.kill(),
  });
}
