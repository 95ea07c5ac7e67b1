import type { Health } from '../../domain/health.ts';
import { states } from '../../domain/states.ts';
import type { Status } from '../../services/operator-api/client/types.ts';
import { age, count, number } from '../../services/operator-api/client/wording.ts';
import { EXIT } from './exit.ts';
import type { Session } from './session.ts';
import { inert, table } from './text.ts';

const health = ({ up, cause }: Health): string => (up ? 'up' : `down: ${cause}`);

export async function status({ client, print }: Session): Promise<void> {
  const now = await client.get<Status>('/status');
  const needsWork = now.counts.dead + now.counts.in_doubt;
  print(now, () => [
    now.flowing ? 'Mail is flowing.' : 'Mail is NOT flowing.',
    ...now.causes.map((cause) => `  ${inert(cause)}`),
    ...(needsWork > 0 ? [`The work list holds ${count(needsWork, 'mail')}: see "bookstore dlq groups".`] : []),
    '',
    ...table([states.map((state) => state.toUpperCase()), states.map((state) => number(now.counts[state]))]),
    '',
    ...table([
      ['Oldest waiting', now.oldestQueuedAt ? age(now.oldestQueuedAt) : 'none'],
      ['Postgres', health(now.postgres)],
      ['RabbitMQ', health(now.broker)],
      ['Mail server', now.workers.length > 0 ? health(now.smtp) : now.smtp.cause],
      ...now.workers.map(({ host, startedAt, smtp, stopping }) => [
        'Worker',
        `${host}, ${stopping ? 'stopping' : `running for ${age(startedAt)}`}, mail server ${health(smtp)}`,
      ]),
    ]),
  ]);
  if (!now.flowing) process.exitCode = EXIT.notFlowing;
}
