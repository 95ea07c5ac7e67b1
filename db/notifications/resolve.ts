import { Refusal } from '../../domain/refusal.ts';
import { actionStates, type State } from '../../domain/states.ts';
import { addAudit } from '../audit/add.ts';
import { readPaused } from '../control/pause.ts';
import type { Database } from '../pool.ts';
import { readNotification } from './get.ts';
import { lockNotification } from './lock.ts';
import { applyAction, type Deed } from './transitions.ts';
import type { Notification } from './view.ts';

/** Ends a notification without sending it. */
export function resolveNotification(
  db: Database,
  id: string,
  action: 'discard' | 'mark-sent',
  deed: Deed,
): Promise<Notification> {
  return db.transaction(async (orm) => {
    const allowed: State[] = [...actionStates[action]];
    // After a restore, mail that the provider already has is queued again. Only a pause keeps workers off it.
    if (action === 'mark-sent' && (await readPaused(orm))) allowed.push('queued', 'retrying');
    const entry = await lockNotification(orm, id, action, allowed);
    if ((await applyAction(orm, action, [entry], deed)).length === 0) {
      throw new Refusal('wrong_state', `This notification is ${entry.state}, and its data was removed.`);
    }
    await addAudit(orm, { actor: deed.by, action, target: id });
    return readNotification(orm, id);
  });
}
