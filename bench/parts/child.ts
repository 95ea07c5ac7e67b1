import { type ChildProcess, spawn } from 'node:child_process';
import { once } from 'node:events';
import { closeSync, mkdirSync, openSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { RESULTS } from './report.ts';

const LOGS = join(RESULTS, 'logs');
const START_TIMEOUT_MS = 60_000;
const running = new Set<Child>();

export type ChildSpec = {
  /** Names its log file. */
  name: string;
  command: string;
  args: string[];
  /** Its whole environment: the user's own settings must not reach a benchmark. */
  env?: Record<string, string>;
  /** The log line that says it has started. */
  started?: RegExp;
};

/** A process under test. It logs to a file, as it would under a supervisor. */
export class Child {
  /** The port that its first line about listening names. */
  port = 0;
  readonly #process: ChildProcess;
  readonly #exit: Promise<unknown>;
  readonly #logFile: string;

  private constructor({ name, command, args, env = {} }: ChildSpec) {
    mkdirSync(LOGS, { recursive: true });
    this.#logFile = join(LOGS, `${name}.log`);
    const log = openSync(this.#logFile, 'w');
    this.#process = spawn(command, args, { env, cwd: LOGS, stdio: ['ignore', log, log] });
    closeSync(log);
    running.add(this);
    this.#exit = once(this.#process, 'exit').finally(() => running.delete(this));
  }

  static async start(spec: ChildSpec): Promise<Child> {
    const child = new Child(spec);
    const started = spec.started ?? /^.*"msg":"listening".*$/m;
    await child.until(() => started.test(child.#log()));
    child.port = Number(/"port":(\d+)/.exec(started.exec(child.#log())?.[0] ?? '')?.[1]);
    return child;
  }

  static async killAll(): Promise<void> {
    await Promise.all([...running].map((child) => child.stop('SIGKILL')));
  }

  get pid(): number {
    return this.#process.pid ?? 0;
  }

  /** Waits for a step of the start, and fails with the end of the log if the process ends or hangs first. */
  async until(done: () => boolean | Promise<boolean>): Promise<void> {
    const deadline = Date.now() + START_TIMEOUT_MS;
    while (!(await done())) {
      if (!running.has(this) || Date.now() > deadline) {
        throw new Error(`A process did not start. The end of ${this.#logFile}:\n${this.#log().slice(-2000)}`);
      }
      await sleep(5);
    }
  }

  async stop(signal: NodeJS.Signals = 'SIGTERM'): Promise<void> {
    this.#process.kill(signal);
    await this.#exit;
  }

  #log(): string {
    return readFileSync(this.#logFile, 'utf8');
  }
}
