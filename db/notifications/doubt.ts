import { and, eq, lt, not, notExists, sql } from 'drizzle-orm';
import { type DoubtPolicy, doubtVerdict } from '../../domain/states.ts';
import type { Database } from '../pool.ts';
import { suspects, unsent, workers } from '../schema.ts';
import { inMs } from '../sql.ts';
import { alive, SILENCE_MS } from '../workers/heartbeat.ts';
import { createSettle } from './settle.ts';

// Long enough for a claim that was on its way when its worker fell silent to have landed or failed.
const FORGET_AFTER_MS = SILENCE_MS + 30_000;

/**
 * Puts the claims of silent and unknown workers in doubt, convicts the messages that they were trying, and returns
 * the ids in doubt. Unless `thorough`, it looks at the claims only while some worker is silent.
 */
export async function doubtSilentClaims(db: Database, { thorough }: { thorough: boolean }): Promise<string[]> {
  const claims = await db.query(async (orm) => {
    const gone = (holder: typeof unsent.claimedBy | typeof suspects.workerId) =>
      notExists(
        orm
          .select()
          .from(workers)
          .where(and(eq(workers.id, holder), alive)),
      );
    await orm
      .update(suspects)
      .set({ convicted: true })
      .where(and(not(suspects.convicted), gone(suspects.workerId)));
    if (!thorough && (await orm.$count(workers, not(alive))) === 0) return undefined;
    return orm
      .select({ id: unsent.id, token: sql<string>`${unsent.claimToken}`, policy: sql<DoubtPolicy>`${unsent.onDoubt}` })
      .from(unsent)
      .where(and(eq(unsent.state, 'sending'), gone(unsent.claimedBy)));
  });
  if (!claims) return [];

  const settle = createSettle(db);
  const error = 'The worker stopped answering after it had begun to hand this mail over.';
  const settled = await Promise.all(
    claims.map(({ id, token, policy }) => settle({ id, token, ...doubtVerdict(policy, error) })),
  );
  await db.query((orm) => orm.delete(workers).where(lt(workers.seenAt, inMs(-FORGET_AFTER_MS))));
  return claims.filter((_, index) => settled[index]).map(({ id }) => id);
}
