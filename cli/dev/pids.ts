import { spawnSync } from 'node:child_process';
import { existsSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { readIfExists } from './files.ts';

/** When a running process began. Pids are reused; a pid together with this is not. */
function birthOf(pid: number): string | undefined {
  if (process.platform !== 'linux') {
    const env = { PATH: process.env.PATH, LC_ALL: 'C', TZ: 'UTC' };
    return spawnSync('ps', ['-o', 'lstart=', '-p', String(pid)], { encoding: 'utf8', env }).stdout.trim() || undefined;
  }
  try {
    const stat = readFileSync(`/proc/${pid}/stat`, 'utf8');
    const [state, ...fields] = stat.slice(stat.lastIndexOf(')') + 2).split(' ');
    const boot = readFileSync('/proc/sys/kernel/random/boot_id', 'utf8').trim();
    return state === 'Z' ? undefined : `${boot}/${fields[18]}`;
  } catch {
    return undefined;
  }
}

export function recordPid(file: string, pid: number): void {
  writeFileSync(file, `${pid}\n${birthOf(pid)}`);
}

/** The recorded pid, if the very process that was recorded still runs. */
export function livePid(file: string): number | undefined {
  const [pid, birth] = readIfExists(file)?.split('\n') ?? [];
  return birth && birthOf(Number(pid)) === birth ? Number(pid) : undefined;
}

function send(file: string, signal: NodeJS.Signals): void {
  const pid = livePid(file);
  try {
    if (pid) process.kill(pid, signal);
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== 'ESRCH') throw error;
  }
}

/** Kills the servers that are recorded in this folder or below it, without waiting for them. */
export function killRecorded(folder: string): void {
  if (!existsSync(folder)) return;
  for (const entry of readdirSync(folder, { withFileTypes: true })) {
    // A server's own data changes under our feet, and holds no record.
    if (entry.isDirectory() && !['data', 'new'].includes(entry.name)) killRecorded(join(folder, entry.name));
    if (entry.name.endsWith('.process')) send(join(folder, entry.name), 'SIGKILL');
  }
}

/** Ends the recorded process, by force if it ignores the signal for too long. */
export async function endRecorded(file: string, signal: NodeJS.Signals, patienceMs = 30_000): Promise<void> {
  send(file, signal);
  send(file, 'SIGCONT');
  const deadline = Date.now() + patienceMs;
  while (livePid(file)) {
    if (Date.now() > deadline) send(file, 'SIGKILL');
    await sleep(25);
  }
  rmSync(file, { force: true });
}

/** The pid of another running process that has locked this folder. */
export function lockHolder(folder: string): number | undefined {
  return readdirSync(folder)
    .filter((name) => name.endsWith('.lock') && name !== `${process.pid}.lock`)
    .map((name) => livePid(join(folder, name)))
    .find(Boolean);
}

/** Takes the folder for this process. Each contender signs first and looks second, so two cannot both win. */
export function lockFolder(folder: string): () => void {
  mkdirSync(folder, { recursive: true, mode: 0o700 });
  const mine = `${process.pid}.lock`;
  const unlock = (): void => rmSync(join(folder, mine), { force: true });
  recordPid(join(folder, mine), process.pid);
  const holder = lockHolder(folder);
  if (holder) {
    unlock();
    throw new Error(`Process ${holder} is already running on ${folder}. Stop it first, or start in another folder.`);
  }
  for (const name of readdirSync(folder)) {
    if (name.endsWith('.lock') && name !== mine) rmSync(join(folder, name), { force: true });
  }
  return unlock;
}
