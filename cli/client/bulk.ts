import type { Action } from '../../domain/states.ts';
import type { Client } from '../../services/operator-api/client/client.ts';
import type { DryRun, Filter, Job } from '../../services/operator-api/client/types.ts';
import {
  actionWords,
  count,
  DOUBT_WARNING,
  number,
  replayWarnings,
  skippedWords,
} from '../../services/operator-api/client/wording.ts';
import type { Consent } from './act.ts';
import { EXIT, Exit } from './exit.ts';
import { confirm } from './input.ts';
import { follow, printEnd } from './jobs.ts';
import { linesOf, notificationLayout } from './listing.ts';
import { type Session, tell } from './session.ts';

// So many of the longest ids fit in one request.
const IDS_PER_JOB = 2_000;
const SHOWN = 5;

export type BulkOptions = Consent & { limit?: number; perSecond?: number; wait: boolean; note?: string };
type Part = DryRun & { filter: Filter };

/** The dry run, the question, and then one job, or several in turn for a long list of ids. */
export async function runBulk(session: Session, action: Action, filter: Filter, options: BulkOptions): Promise<void> {
  const { client, print } = session;
  const { perSecond, note } = options;
  const parts = await dryRuns(client, action, filter, options.limit);
  const plan = sumOf(parts);
  const lines = describe(action, plan, action === 'replay' && (await takesDoubt(client, parts)));
  if (options.dryRun) return print(plan, () => lines);
  tell(lines.join('\n'));
  if (plan.matched === 0) throw new Exit(EXIT.notFound, 'Nothing was changed.');
  await confirm(`${actionWords[action].verb}: ${count(plan.matched, 'mail')}?`, options.yes);

  const work = parts.filter(({ matched }) => matched > 0);
  const jobs: Job[] = [];
  for (const [index, { filter, matched }] of work.entries()) {
    const isLast = index === work.length - 1;
    if (work.length > 1) tell(`Part ${index + 1} of ${work.length}. If you stop here, later parts do not start.`);
    // More mail may have failed while the question stood. The job takes no more than was agreed.
    const started = await client.post<Job>(`/dead-letters/${action}`, { filter, limit: matched, perSecond, note });
    const job = isLast && !options.wait ? started : await follow(client, started);
    jobs.push(job);
    if (job.state === 'cancelled') break;
  }
  printEnd(session, jobs);
}

async function dryRuns(client: Client, action: Action, { ids, ...rest }: Filter, limit?: number): Promise<Part[]> {
  const parts: Part[] = [];
  let left = limit;
  for (let first = 0; first < (ids?.length ?? 1) && left !== 0; first += IDS_PER_JOB) {
    const filter = { ...rest, ids: ids?.slice(first, first + IDS_PER_JOB) };
    const dryRun = await client.post<DryRun>(`/dead-letters/${action}`, { filter, limit: left, dryRun: true });
    parts.push({ ...dryRun, filter });
    if (left !== undefined) left -= dryRun.matched;
  }
  return parts;
}

function sumOf(parts: Part[]): DryRun {
  const sum = (field: 'matched' | 'skipped' | 'unknown'): number =>
    parts.reduce((total, part) => total + part[field], 0);
  const sample = parts.find((part) => part.sample.length > 0)?.sample ?? [];
  return { matched: sum('matched'), skipped: sum('skipped'), unknown: sum('unknown'), sample };
}

/** A filter takes only mail in doubt or none. A list of ids may hide one anywhere. */
async function takesDoubt(client: Client, parts: Part[]): Promise<boolean> {
  for (const { filter, sample } of parts) {
    if (sample.some(({ state }) => state === 'in_doubt')) return true;
    if (!filter.ids || filter.state) continue;
    const doubt = { filter: { ...filter, state: 'in_doubt' }, dryRun: true };
    if ((await client.post<DryRun>('/dead-letters/replay', doubt)).matched > 0) return true;
  }
  return false;
}

function describe(action: Action, { matched, skipped, unknown, sample }: DryRun, mayDuplicate: boolean): string[] {
  const shown = sample.slice(0, SHOWN);
  const more = matched > shown.length ? [`and ${number(matched - shown.length)} more`] : [];
  return [
    ...(shown.length > 0 ? [...linesOf(shown, notificationLayout), ...more, ''] : []),
    `${count(matched, 'mail')} would be ${actionWords[action].past}.`,
    unknown > 0 && `The database has never seen ${number(unknown)} of these ids. Their events will send nothing.`,
    skipped > 0 && skippedWords(action, skipped),
    mayDuplicate && DOUBT_WARNING,
    action === 'replay' && sample.some(({ state }) => state === 'discarded') && replayWarnings.discarded,
  ].filter((line) => typeof line === 'string');
}
