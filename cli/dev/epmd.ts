import { Daemon, run } from './daemon.ts';
import { freePort, LOOPBACK } from './ports.ts';

export interface Epmd {
  port: number;
  join(node: string): Promise<void>;
  leave(node: string): Promise<void>;
}

/**
 * Erlang's name server, running while any node uses it. Left to itself, Erlang
 * would start one that is open to the network and never ends.
 */
export async function privateEpmd(dir: string, env: NodeJS.ProcessEnv): Promise<Epmd> {
  const port = await freePort();
  const nodes = new Set<string>();
  const daemon = new Daemon({
    name: 'epmd',
    dir,
    command: 'epmd',
    args: ['-port', String(port), '-address', LOOPBACK],
    options: { env },
    stopSignal: 'SIGTERM',
    isReady: () => run('epmd', ['-port', String(port), '-names'], { env }).then(Boolean, () => false),
  });
  let last = Promise.resolve();
  const inTurn = (step: () => Promise<void>): Promise<void> => {
    last = last.then(step, step);
    return last;
  };

  return {
    port,
    join(node: string): Promise<void> {
      const first = nodes.size === 0;
      nodes.add(node);
      return first ? inTurn(() => daemon.start()) : last;
    },
    leave(node: string): Promise<void> {
      nodes.delete(node);
      return nodes.size === 0 ? inTurn(() => daemon.stop()) : last;
    },
  };
}
