import { setFlagsFromString } from 'node:v8';

const FLAG = '--max-semi-space-size';

/** V8 sizes its heap by the machine's memory, not by what a service needs. */
export function boundHeap(): void {
  boundYoungGeneration();
  // Otherwise garbage may grow to three times what is live before it is collected.
  setFlagsFromString('--heap-growing-percent=150');
}

/**
 * On a large machine, Node 24 lets its young generation grow to 128 MiB, which doubles a busy service's memory. Only a
 * flag at start-up bounds it, so the process starts over with one, under the same pid. Node 20 has this bound already.
 */
function boundYoungGeneration(): void {
  const { execve, execPath, execArgv, argv, env } = process as NodeJS.Process & {
    execve?: (file: string, args: string[], env: NodeJS.ProcessEnv) => never;
  };
  // A process manager's channel would not survive it, and Windows has no such call.
  if (`${execArgv} ${env.NODE_OPTIONS}`.includes(FLAG) || process.channel || process.platform === 'win32') return;
  execve?.(execPath, [execPath, `${FLAG}=16`, ...execArgv, ...argv.slice(1)], env);
}
