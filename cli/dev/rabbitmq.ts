import { mkdirSync, rmSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { findBinaries } from './binaries.ts';
import { Daemon, run } from './daemon.ts';
import { type Epmd, privateEpmd } from './epmd.ts';
import { keptSecret, readIfExists, writeWhole } from './files.ts';
import { freePort, LOOPBACK } from './ports.ts';
import { type Server, type ServerOptions, serverHandle } from './server.ts';

export interface RabbitMqOptions extends ServerOptions {
  /** The node is `<name>@localhost`. */
  name?: string;
  /** Shares this node's name server, cookie and password, so that the two can form a cluster. */
  peer?: RabbitMq;
  /** Serves the management HTTP API. */
  management?: boolean;
  /** The content of advanced.config, in Erlang terms. */
  advancedConfig?: string;
}

export interface RabbitMq extends Server {
  node: string;
  /** With user and password. */
  managementUrl: string | undefined;
  shared: { epmd: Epmd; cookie: string; password: string };
  /** Runs rabbitmqctl against this node and returns what it printed. */
  ctl(...args: string[]): Promise<string>;
  /** The same for its other tools, such as rabbitmq-queues. */
  tool(name: string, ...args: string[]): Promise<string>;
}

const USER = 'bookstore';

// Every Erlang process, the tools' too, keeps to loopback and does not busy-wait.
const ERL_AFLAGS =
  '-kernel inet_dist_use_interface {127,0,0,1} -start_epmd false +sbwt none +sbwtdcpu none +sbwtdio none';

/** A private RabbitMQ on loopback. Its URL names the default vhost and an administrator. */
export async function startRabbitMq(options: RabbitMqOptions): Promise<RabbitMq> {
  const dir = resolve(options.dir);
  const at = (name: string): string => join(dir, name);
  const version = readIfExists(at('version'));
  const binaries = await findBinaries('rabbitmq-server', { dir, version }, options);
  options.report?.(`Starting RabbitMQ ${binaries.version}`);
  mkdirSync(dir, { recursive: true, mode: 0o700 });

  const shared = options.peer?.shared ?? {
    epmd: await privateEpmd(dir, binaries.env),
    cookie: keptSecret(at('.erlang.cookie')),
    password: keptSecret(at('password')),
  };
  const node = `${options.name ?? 'rabbit'}@localhost`;
  const env = {
    ...binaries.env,
    HOME: dir,
    ERL_AFLAGS,
    ERL_CRASH_DUMP_SECONDS: '0',
    ERL_EPMD_ADDRESS: LOOPBACK,
    ERL_EPMD_PORT: String(shared.epmd.port),
    RABBITMQ_NODENAME: node,
    RABBITMQ_DIST_PORT: String(await freePort()),
    RABBITMQ_CONF_ENV_FILE: at('rabbitmq-env.conf'),
    RABBITMQ_CONFIG_FILE: at('rabbitmq.conf'),
    RABBITMQ_CONFIG_FILES: at('conf.d'),
    RABBITMQ_ADVANCED_CONFIG_FILE: at('advanced.config'),
    RABBITMQ_ENABLED_PLUGINS_FILE: at('enabled_plugins'),
    RABBITMQ_PLUGINS_DIR: join(binaries.bin, '../plugins'),
    RABBITMQ_MNESIA_BASE: at('data'),
    RABBITMQ_LOG_BASE: dir,
    RABBITMQ_LOGS: '-',
  };
  const daemon = new Daemon({
    name: 'rabbitmq',
    dir,
    command: join(binaries.bin, 'rabbitmq-server'),
    args: ['-noinput'],
    // With this the script becomes the server instead of forking it, so the pid is the server's.
    options: { env: { ...env, RABBITMQ_ALLOW_INPUT: 'true' } },
    stopSignal: 'SIGTERM',
    isReady: (log) => log.includes('Server startup complete'),
    signal: options.signal,
  });
  await daemon.stop();

  const port = await freePort(options.port);
  const managementPort = options.management ? await freePort() : undefined;
  const management = [
    `management.tcp.ip = ${LOOPBACK}`,
    `management.tcp.port = ${managementPort}`,
    'management_agent.disable_metrics_collector = true',
  ];
  const config = [
    `listeners.tcp.default = ${LOOPBACK}:${port}`,
    `default_user = ${USER}`,
    `default_pass = ${shared.password}`,
    ...(managementPort ? management : []),
    ...(options.config ?? []),
  ];
  writeWhole(at('.erlang.cookie'), shared.cookie);
  writeWhole(at('rabbitmq.conf'), `${config.join('\n')}\n`);
  writeWhole(at('advanced.config'), `${options.advancedConfig ?? '[].'}\n`);
  writeWhole(at('enabled_plugins'), managementPort ? '[rabbitmq_management].\n' : '[].\n');

  async function end(how: 'stop' | 'kill'): Promise<void> {
    await daemon[how]();
    await shared.epmd.leave(node);
  }

  async function start(): Promise<void> {
    try {
      await shared.epmd.join(node);
      await daemon.start();
    } catch (error) {
      await end('kill');
      throw error;
    }
  }

  async function tool(name: string, ...args: string[]): Promise<string> {
    return (await run(join(binaries.bin, name), args, { env, cwd: dir })).stdout;
  }

  // Without a version the first boot never finished: it stored no message, and may have left half a schema.
  if (!version) rmSync(at('data'), { recursive: true, force: true });
  await start();
  if (!version) writeWhole(at('version'), binaries.version);

  const login = `${USER}:${shared.password}@${LOOPBACK}`;
  const url = `amqp://${login}:${port}`;
  const server = serverHandle(daemon, binaries, { url, port, start, stop: () => end('stop'), kill: () => end('kill') });
  return Object.assign(server, {
    node,
    managementUrl: managementPort ? `http://${login}:${managementPort}` : undefined,
    shared,
    tool,
    ctl: (...args: string[]) => tool('rabbitmqctl', ...args),
  });
}
