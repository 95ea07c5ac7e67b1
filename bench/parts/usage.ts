import { readdirSync, readFileSync } from 'node:fs';

/** Linux reports CPU time in hundredths of a second, whatever the kernel's own tick. */
const MICROSECONDS_PER_TICK = 10_000;

type ProcessStat = { pid: number; parent: number; ticks: number };

/** Each group's CPU time so far, in µs: its processes, their descendants, and the children that have ended. */
export function cpuOf(groups: Record<string, number[]>): Record<string, number> {
  const all = readdirSync('/proc').flatMap((name) => (/^\d+$/.test(name) ? statOf(Number(name)) : []));
  const treeTicks = (root: ProcessStat): number =>
    all.reduce((sum, child) => sum + (child.parent === root.pid ? treeTicks(child) : 0), root.ticks);
  return Object.fromEntries(
    Object.entries(groups).map(([name, pids]) => [
      name,
      all.reduce((sum, stat) => sum + (pids.includes(stat.pid) ? treeTicks(stat) : 0), 0) * MICROSECONDS_PER_TICK,
    ]),
  );
}

/** Starts counting. The result gives the µs that each group, and this process as `harness`, has used since. */
export function meterCpu(groups: Record<string, number[]>): () => Record<string, number> {
  const before = cpuOf(groups);
  const ownBefore = process.cpuUsage();
  return () => {
    const own = process.cpuUsage(ownBefore);
    const used = Object.entries(cpuOf(groups)).map(([name, now]) => [name, now - (before[name] ?? 0)]);
    return { ...Object.fromEntries(used), harness: own.user + own.system };
  };
}

export function peakRssMiB(pid: number): number {
  return Number(/VmHWM:\s*(\d+)/.exec(readFileSync(`/proc/${pid}/status`, 'utf8'))?.[1]) / 1024;
}

function statOf(pid: number): ProcessStat[] {
  let stat: string;
  try {
    stat = readFileSync(`/proc/${pid}/stat`, 'utf8');
  } catch {
    return []; // It ended after the folder was listed.
  }
  const fields = stat
    .slice(stat.lastIndexOf(')') + 2)
    .split(' ')
    .map(Number);
  return [{ pid, parent: fields[1] ?? 0, ticks: fields.slice(11, 15).reduce((sum, ticks) => sum + ticks) }];
}
