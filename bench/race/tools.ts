import { existsSync, statSync } from 'node:fs';
import { delimiter, dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { run } from '../../cli/dev/daemon.ts';
import { canInstall, install, installed } from '../../cli/dev/install.ts';
import { progress } from '../parts/report.ts';

export const PEERS = fileURLToPath(new URL('../peers', import.meta.url));

async function condaProgram(name: 'nodejs' | 'redis-server', program: string): Promise<string> {
  if (!installed(name, 'conda')) {
    if (!canInstall('conda')) throw new Error(`The race gets ${name} through micromamba: https://mamba.readthedocs.io`);
    await install(name, 'conda', progress);
  }
  return join(installed(name, 'conda') ?? '', 'bin', program);
}

/** Two of the peers need a newer Node than this package does, and all contenders run on the same one. */
export function findNode(): Promise<string> {
  return condaProgram('nodejs', 'node');
}

export function findRedis(): Promise<string> {
  return condaProgram('redis-server', 'redis-server');
}

export async function installPeers(node: string): Promise<void> {
  const receipt = join(PEERS, 'node_modules/.package-lock.json');
  if (existsSync(receipt) && statSync(receipt).mtimeMs >= statSync(join(PEERS, 'package-lock.json')).mtimeMs) return;
  progress("Installing the peers' packages into bench/peers/");
  const env = { ...process.env, PATH: [dirname(node), process.env.PATH].join(delimiter) };
  await run('npm', ['ci', '--ignore-scripts', '--no-audit', '--no-fund'], { cwd: PEERS, env });
}
