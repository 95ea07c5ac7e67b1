import type { Action } from '../../domain/states.ts';
import { path } from '../../services/operator-api/client/client.ts';
import type { Filter, Notification } from '../../services/operator-api/client/types.ts';
import { replayWarnings } from '../../services/operator-api/client/wording.ts';
import { corrected } from './act.ts';
import { type BulkOptions, runBulk } from './bulk.ts';
import { EXIT, Exit } from './exit.ts';
import { canAsk, confirm, readText, withTimes } from './input.ts';
import { type Session, tell } from './session.ts';
import { inert } from './text.ts';

type Correction = { email?: string; event?: string };
type Options = Filter & BulkOptions & Correction & { idsFrom?: string; all?: boolean };

/** `dlq replay`, `discard` and `mark-sent`: one id alone is acted on at once, and anything else is a bulk action. */
export function repair(action: Action): (session: Session, ids: string[], options: Options) => Promise<void> {
  return async (session, named, options) => {
    const { idsFrom, all, email, event, dryRun, yes, limit, perSecond, wait, note, ...filter } = options;
    const isFiltered = Object.keys(filter).length > 0;
    const [id] = named;
    if (all && (id !== undefined || idsFrom !== undefined)) throw new Exit(EXIT.usage, 'Give either ids or --all.');
    if (id !== undefined && named.length === 1 && idsFrom === undefined && !isFiltered && !dryRun) {
      return repairOne(session, action, id, options);
    }
    if (email !== undefined || event !== undefined) {
      throw new Exit(
        EXIT.usage,
        '--email and --event correct one notification: give one id, with no filter or dry run.',
      );
    }

    const ids = [...new Set([...named, ...(idsFrom === undefined ? [] : await readIds(idsFrom))])];
    if (ids.length === 0 && !isFiltered && !all) {
      throw new Exit(EXIT.usage, 'Say which mail: ids, a filter such as --group, or --all. See --help.');
    }
    await runBulk(session, action, { ...withTimes(filter), ids: ids.length > 0 ? ids : undefined }, options);
  };
}

async function repairOne({ client, print }: Session, action: Action, id: string, options: Options): Promise<void> {
  const { email, event, note, yes } = options;
  const body = { note, email: corrected(email), event: event === undefined ? undefined : await readEvent(event) };
  if (action === 'replay') {
    const { state } = await client.get<Notification>(path`/notifications/${id}`);
    const warning = replayWarnings[state];
    if (warning) tell(warning);
    if (warning && canAsk()) await confirm('Replay it?', yes);
  }
  const mail = await client.post<Notification>(path`/dead-letters/${id}/${action}`, body);
  print(mail, () => [`${inert(mail.id)}${mail.recipient ? ` to ${inert(mail.recipient)}` : ''} is now ${mail.state}.`]);
}

/** No id holds white space, and every one holds a colon. */
async function readIds(file: string): Promise<string[]> {
  const lines = (await readText(file)).split(/\r\n?|\n/).map((line) => line.trim());
  const wrong = lines.findIndex((line) => line !== '' && !/^[!-~]+:[!-~]+$/.test(line));
  if (wrong >= 0) {
    throw new Exit(
      EXIT.usage,
      `Line ${wrong + 1} of ${file} is not one notification id, such as 1042:order.confirmed.`,
    );
  }
  const ids = lines.filter(Boolean);
  if (ids.length === 0) throw new Exit(EXIT.usage, `${file} holds no id.`);
  return ids;
}

async function readEvent(file: string): Promise<unknown> {
  const text = await readText(file);
  try {
    return JSON.parse(text);
  } catch (error) {
    throw new Exit(EXIT.usage, `${file} is not JSON: ${(error as Error).message}`);
  }
}
