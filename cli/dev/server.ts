import type { Binaries, FindOptions } from './binaries.ts';
import type { Daemon } from './daemon.ts';

export interface ServerOptions extends FindOptions {
  /** Holds the server's data, password and log. Made if missing. */
  dir: string;
  /** Used if it is free. */
  port?: number;
  /** Lines for postgresql.conf or rabbitmq.conf. */
  config?: string[];
}

export interface Server {
  url: string;
  port: number;
  version: string;
  /** The folder of its programs, such as pg_dump. */
  bin: string;
  logFile: string;
  /** Undefined while it is stopped. */
  readonly pid: number | undefined;
  /** Starts it again on the same port and data, and waits until it serves. */
  start(): Promise<void>;
  stop(): Promise<void>;
  /** Ends it with SIGKILL. */
  kill(): Promise<void>;
  restart(how?: 'stop' | 'kill'): Promise<void>;
}

export function serverHandle(
  daemon: Daemon,
  { version, bin }: Binaries,
  own: Pick<Server, 'url' | 'port' | 'start' | 'stop' | 'kill'>,
): Server {
  return {
    ...own,
    version,
    bin,
    logFile: daemon.logFile,
    get pid(): number | undefined {
      return daemon.pid;
    },
    async restart(how: 'stop' | 'kill' = 'stop'): Promise<void> {
      await own[how]();
      await own.start();
    },
  };
}
