import { Queue, Worker } from 'bullmq';
import { Redis } from 'ioredis';
import { pooledSendMail } from './send-mail.ts';
import { insertOrder, isApi, log, type Order, openPool, serveOrders, setting } from './shop.ts';

if (isApi) {
  const pool = openPool();
  const queue = new Queue<Order>('mail', {
    connection: new Redis(setting('REDIS_URL'), { enableAutoPipelining: true }),
    defaultJobOptions: { attempts: 10, backoff: { type: 'exponential', delay: 10_000 }, removeOnComplete: true },
  });
  await queue.waitUntilReady();
  await serveOrders(pool, async (order) => {
    await insertOrder(pool, order);
    await queue.add('confirmation', order, { jobId: order.id });
  });
} else {
  const send = process.env.MAIL_PATH === 'ours' ? (await import('./our-mail.ts')).ourMailPath() : pooledSendMail();
  const worker = new Worker<Order>('mail', (job) => send(job.data), {
    connection: new Redis(setting('REDIS_URL'), { maxRetriesPerRequest: null, enableAutoPipelining: true }),
    // BullMQ's guide suggests 100 to 300 for jobs that mostly wait.
    concurrency: 100,
  });
  worker.on('error', (error) => log.error(error));
  await worker.waitUntilReady();
  log.info('listening');
}
