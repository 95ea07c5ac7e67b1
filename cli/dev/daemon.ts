import { execFile, type SpawnOptions, spawn } from 'node:child_process';
import { once } from 'node:events';
import { closeSync, openSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';
import { endRecorded, livePid, recordPid } from './pids.ts';

const START_TIMEOUT_MS = 180_000;

export const run = promisify(execFile);

export interface DaemonSpec {
  /** Names its log and its pid record in `dir`. */
  name: string;
  dir: string;
  command: string;
  args: string[];
  options: Pick<SpawnOptions, 'env' | 'uid' | 'gid'>;
  /** Hands `dir` to the process as descriptor 3. */
  passDir?: boolean;
  stopSignal: NodeJS.Signals;
  /** Without this, the program is a one-off and `start` waits for its success. */
  isReady?: (log: string) => boolean | Promise<boolean>;
  signal?: AbortSignal;
}

/** A background process that can be ended and started again, also by a later run that finds it orphaned. */
export class Daemon {
  readonly logFile: string;
  readonly #record: string;
  readonly #spec: DaemonSpec;

  constructor(spec: DaemonSpec) {
    this.#spec = spec;
    this.logFile = join(spec.dir, `${spec.name}.log`);
    this.#record = join(spec.dir, `${spec.name}.process`);
  }

  get pid(): number | undefined {
    return livePid(this.#record);
  }

  async start(): Promise<void> {
    const { name, dir, command, args, options, passDir, isReady, signal } = this.#spec;
    await this.stop();
    // A new file: the children of a killed server still write to the old one, and would bury why this start failed.
    rmSync(this.logFile, { force: true });
    const log = openSync(this.logFile, 'w', 0o600);
    const passed = passDir ? [openSync(dir, 'r')] : [];
    // Detached, so that Ctrl-C reaches only the parent, which drains the services before their stores go.
    const child = spawn(command, args, {
      ...options,
      cwd: '/',
      detached: true,
      stdio: ['ignore', log, log, ...passed],
    });
    if (child.pid) recordPid(this.#record, child.pid);
    for (const descriptor of [log, ...passed]) closeSync(descriptor);
    await once(child, 'spawn');

    const deadline = Date.now() + START_TIMEOUT_MS;
    for (;;) {
      const exited = child.exitCode !== null || child.signalCode !== null;
      const output = readFileSync(this.logFile, 'utf8');
      if (isReady ? !exited && (await isReady(output)) : child.exitCode === 0) return;
      if (exited || Date.now() > deadline || signal?.aborted) {
        await this.kill();
        signal?.throwIfAborted();
        throw new Error(`${name} did not start. The end of ${this.logFile}:\n${output.slice(-2000)}`);
      }
      await sleep(50);
    }
  }

  stop(): Promise<void> {
    return endRecorded(this.#record, this.#spec.stopSignal);
  }

  kill(): Promise<void> {
    return endRecorded(this.#record, 'SIGKILL');
  }
}
