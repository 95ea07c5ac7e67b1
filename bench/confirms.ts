import { EventEmitter, once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { type Channel, type ConfirmChannel, connect } from 'amqplib';
import { Command } from 'commander';
import { type Publication, Publisher } from '../broker/publisher.ts';
import { declareTopology, EXCHANGE, QUEUE } from '../broker/topology.ts';
import { countFlag, subsetFlag } from './parts/flags.ts';
import { numbersOf, sampleEvent } from './parts/orders.ts';
import { OUR_QUEUES } from './parts/ours.ts';
import { medians, printTable, progress, saveResults } from './parts/report.ts';
import { deleteQueues, type Stores, versionsOf, withStores } from './parts/stores.ts';
import { perSecond } from './parts/system.ts';

const BATCH = 100;

type Sender = { send(messages: Publication[]): Promise<unknown>; close(): Promise<void> };

const ways: Record<string, { label: string; open: (url: string) => Promise<Sender> }> = {
  none: { label: 'no confirms', open: (url) => bare(url, 'createChannel', publishAll) },
  single: { label: 'one at a time', open: (url) => inBatches(url, 1) },
  batch: { label: `in batches of ${BATCH}`, open: (url) => inBatches(url, BATCH) },
  async: { label: 'asynchronous', open: (url) => inBatches(url, Number.POSITIVE_INFINITY) },
  ours: { label: 'our publisher', open: ourPublisher },
};

const flags = new Command('npm run bench:confirms --')
  .description("Compares ways of waiting for the broker's confirms, with persistent messages and a quorum queue.")
  .addOption(subsetFlag('--only <ways>', Object.keys(ways)))
  .addOption(countFlag('--messages <n>', 'messages a round', 20_000))
  .addOption(countFlag('--rounds <n>', 'rounds', 3))
  .parse()
  .opts<{ only: string[]; messages: number; rounds: number }>();

async function publishAll(channel: Channel, messages: Publication[]): Promise<void> {
  for (const { id, type, event } of messages) {
    const options = { persistent: true, contentType: 'application/json', messageId: id };
    if (!channel.publish(EXCHANGE, type, Buffer.from(event), options)) await once(channel, 'drain');
  }
}

async function bare(
  url: string,
  kind: 'createChannel' | 'createConfirmChannel',
  send: (channel: ConfirmChannel, messages: Publication[]) => Promise<void>,
): Promise<Sender> {
  const connection = await connect(url, { noDelay: true });
  const channel = (await connection[kind]()) as ConfirmChannel;
  return { send: (messages) => send(channel, messages), close: () => connection.close() };
}

function inBatches(url: string, size: number): Promise<Sender> {
  return bare(url, 'createConfirmChannel', async (channel, messages) => {
    for (let start = 0; start < messages.length; start += size) {
      await publishAll(channel, messages.slice(start, start + size));
      await channel.waitForConfirms();
    }
  });
}

async function ourPublisher(url: string): Promise<Sender> {
  const changes = new EventEmitter();
  const publisher = new Publisher([url], 'benchmark', () => changes.emit('change'));
  while (!publisher.health.up) await once(changes, 'change');
  async function send(messages: Publication[]): Promise<void> {
    let refused = 0;
    const done = (taken: boolean): void => {
      if (!taken) refused += 1;
      changes.emit('change');
    };
    for (const message of messages) {
      while (publisher.room === 0) await once(changes, 'change');
      publisher.publish(message, true, done);
    }
    while (publisher.unconfirmed > 0) await once(changes, 'change');
    if (refused > 0) throw new Error(`The broker did not take ${refused} messages.`);
  }
  return { send, close: () => publisher.close() };
}

/** Our publisher keeps its channel private, so frames are counted where every confirm channel receives them. */
function countConfirmFrames(channel: ConfirmChannel): { frames: number } {
  const counter = { frames: 0 };
  const prototype = Object.getPrototypeOf(channel);
  const { emit } = prototype;
  prototype.emit = function (this: ConfirmChannel, event: string, ...details: unknown[]): boolean {
    if (event === 'ack') counter.frames += 1;
    return emit.call(this, event, ...details);
  };
  return counter;
}

async function measure(stores: Stores): Promise<void> {
  const { url } = stores.rabbitMq;
  const messages = numbersOf({ first: 0, count: flags.messages }).map((order) => ({
    id: `order-${order}:order.confirmed`,
    type: 'order.confirmed',
    event: sampleEvent(order).toString(),
  }));
  const warmUp = messages.slice(0, messages.length / 10);
  const observer = await (await connect(url, { noDelay: true })).createConfirmChannel();
  const counter = countConfirmFrames(observer);
  async function queued(count: number): Promise<void> {
    while ((await observer.checkQueue(QUEUE)).messageCount < count) await sleep(2);
  }

  const results = Object.entries(ways)
    .filter(([name]) => flags.only.includes(name))
    .map(([name, way]) => ({ name, ...way, rounds: [] as { perSecond: number; frames: number }[] }));
  for (let round = 1; round <= flags.rounds; round++) {
    progress(`Round ${round} of ${flags.rounds}`);
    for (const { open, rounds } of results) {
      await declareTopology(observer);
      const sender = await open(url);
      await sender.send(warmUp);
      await queued(warmUp.length);
      const [framesBefore, began] = [counter.frames, performance.now()];
      await sender.send(messages);
      // Without confirms, this is the only sign that the messages have arrived.
      await queued(warmUp.length + messages.length);
      const elapsed = performance.now() - began;
      rounds.push({ perSecond: perSecond(messages.length, elapsed), frames: counter.frames - framesBefore });
      await sender.close();
      await deleteQueues(stores, OUR_QUEUES);
    }
  }

  const summary = results.map(({ name, label, rounds }) => ({ name, label, ...medians(rounds), rounds }));
  const asynchronous = summary.find(({ name }) => name === 'async')?.perSecond;
  printTable(
    `${flags.messages} messages, until the queue holds them all`,
    summary.map(({ label, perSecond, frames }) => ({
      confirms: label,
      'a second': perSecond,
      '% of asynchronous': asynchronous && (100 * perSecond) / asynchronous,
      'confirm frames': frames,
    })),
  );
  saveResults('confirms', { flags, versions: versionsOf(stores), results: summary });
}

await withStores(measure);
