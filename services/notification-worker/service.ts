import { randomUUID } from 'node:crypto';
import { hostname } from 'node:os';
import { Consumer } from '../../broker/consumer.ts';
import { heartbeat, signOff } from '../../db/workers/heartbeat.ts';
import type { Health } from '../../domain/health.ts';
import { createComposer } from '../../mail/compose.ts';
import { createRenderer } from '../../mail/render.ts';
import { SmtpPool } from '../../mail/smtp.ts';
import { startCore } from '../../runtime/core.ts';
import { createApp, type Service, serve } from '../../runtime/http.ts';
import { lookOf } from '../../runtime/look-settings.ts';
import { repeat } from '../../runtime/repeat.ts';
import { Breaker } from './breaker.ts';
import { createDeliverer } from './deliver.ts';
import { Intake } from './intake.ts';
import { createQuarantine } from './quarantine.ts';
import { startRetention } from './retention.ts';
import { senderOf, smtpServerOf, type WorkerSettings } from './settings.ts';
import { startUpkeep } from './upkeep.ts';

const HEARTBEAT_MS = 1_000;
// One message on each connection, one being recorded, and enough behind them to cover the wait for acks.
const PREFETCH_PER_CONNECTION = 8;

export async function startWorker(settings: WorkerSettings): Promise<Service> {
  const render = createRenderer(lookOf(settings));
  const compose = createComposer(senderOf(settings));
  const smtp = new SmtpPool(smtpServerOf(settings), settings.SMTP_CONNECTIONS);
  const core = await startCore('notification-worker', settings);
  const { db, log } = core;
  const workerId = randomUUID();
  const stop = new AbortController();
  const stopping = stop.signal;

  const changed = (report: () => void) => (): void => {
    report();
    intake.reconsider();
    beating.wake();
  };
  const smtpHealth = (): Health => (breaker.health.up ? smtp.health : breaker.health);
  const reportSmtp = core.watch('smtp', smtpHealth);
  const breaker: Breaker = new Breaker(changed(reportSmtp));
  const consumer: Consumer = new Consumer(
    settings.AMQP_URL,
    'bookstore notification-worker consumer',
    changed(core.watch('consumer', () => consumer.health)),
  );

  // Unknown until a heartbeat is answered: without one, no claim of this worker would go through.
  let paused: boolean | undefined;
  core.onDatabaseChange(
    changed(() => {
      paused = undefined;
    }),
  );
  const beating = repeat('heartbeat', HEARTBEAT_MS, log, async () => {
    if (breaker.health.up) reportSmtp();
    const answer = await heartbeat(db, workerId, { host: hostname(), broker: consumer.health, smtp: smtpHealth() });
    if (answer.paused === paused) return;
    if (answer.paused || paused) log.info(answer.paused ? 'sending is paused' : 'sending is resumed');
    paused = answer.paused;
    intake.reconsider();
  });

  const deliverer = createDeliverer(core, settings, { workerId, smtp, breaker, render, compose, stopping });
  const intake: Intake = new Intake({
    consumer,
    smtp,
    breaker,
    log,
    stopping,
    deliver: deliverer.deliver,
    quarantine: createQuarantine(core, workerId, consumer, deliverer, stopping),
    prefetch: settings.SMTP_CONNECTIONS * PREFETCH_PER_CONNECTION,
    mayWork: () => db.health.up && consumer.health.up && paused === false,
  });
  const upkeep = startUpkeep(core, consumer, smtp, intake);
  const retention = startRetention(core, settings.RETENTION);

  return serve(
    core,
    createApp(core, () => ({ postgres: db.health, broker: consumer.health })),
    async () => {
      stop.abort();
      smtp.stopOpening();
      await intake.finished();
      smtp.close();
      await Promise.all([consumer.close(), upkeep.stop(), retention.stop(), beating.stop()]);
      // If this fails, the others find a silent worker with no claims.
      await signOff(db, workerId).catch(() => {});
    },
  );
}
