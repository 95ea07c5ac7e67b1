import { Logger, run, runMigrations } from 'graphile-worker';
import { pooledSendMail } from './send-mail.ts';
import { INSERT_ORDER, isApi, log, type Order, openPool, serveOrders, setting, smtpConnections } from './shop.ts';

const connectionString = setting('DATABASE_URL');
// Its own line for each finished job would be a second one for each mail.
const logger = new Logger(() => (level, message) => {
  if (level === 'error') log.error(message);
});

if (isApi) {
  await runMigrations({ connectionString, logger });
  const pool = openPool();
  // The order and its job share one statement and one commit.
  const text = `with placed as (${INSERT_ORDER} returning body)
    select 1 from placed, graphile_worker.add_job('confirmation', placed.body)`;
  await serveOrders(pool, (order) => pool.query({ name: 'order', text, values: [order.id, JSON.stringify(order)] }));
} else {
  const send = pooledSendMail();
  await run({
    logger,
    noHandleSignals: true,
    taskList: { confirmation: (order) => send(order as Order) },
    preset: {
      worker: {
        connectionString,
        concurrentJobs: smtpConnections,
        maxPoolSize: smtpConnections + 2,
        localQueue: { size: 500 },
        completeJobBatchDelay: 250,
        failJobBatchDelay: 250,
      },
    },
  });
  log.info('listening');
}
