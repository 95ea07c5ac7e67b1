import { randomUUID } from 'node:crypto';
import { createTransport } from 'nodemailer';
import type { System } from '../support/system.ts';
import { until } from '../support/until.ts';

/** What the naive half of a lesson works with: a quorum queue of its own, and a customer to mail. */
export async function naiveShop(system: System, queueArguments: object = {}) {
  const queue = `naive.${randomUUID()}`;
  const customer = `${queue}@example.com`;
  const producer = await system.channel();
  await producer.assertQueue(queue, { arguments: { 'x-queue-type': 'quorum', ...queueArguments } });
  return {
    queue,
    producer,
    async publish(messageId = 'order-1') {
      producer.sendToQueue(queue, Buffer.from('order 1'), { persistent: true, messageId });
      await producer.waitForConfirms();
    },
    /** Starts a worker, and waits until it is handed a message. */
    async worker({ noAck = false } = {}) {
      const channel = await system.channel();
      const messages: any[] = [];
      await channel.consume(queue, (message) => messages.push(message), { noAck });
      await until(() => messages.length > 0);
      // All that the broker ever sees of a crash is a connection that ends without a goodbye.
      const crash = () => (channel.model.connection as any).stream.destroy(new Error('crash'));
      return { channel, messages, message: messages[0], crash };
    },
    sendMail: () =>
      createTransport(system.smtp.url).sendMail({ from: 'shop@example.com', to: customer, text: 'Thanks' }),
    mails: () => system.smtp.mailsTo(customer),
  };
}
