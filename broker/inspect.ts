import { type Channel, type ChannelModel, connect, type Options, type SocketOptions } from 'amqplib';
import { accessOf } from './access.ts';
import { declareTopology } from './topology.ts';

const TIMEOUT_MS = 15_000;
const NOT_FOUND = 404;

/** Compares what the broker has with the topology, and declares nothing. Returns what is missing; throws what differs, or an alarm. */
export async function inspectBroker(address: string): Promise<string[]> {
  const hangUp = new AbortController();
  setTimeout(() => hangUp.abort(), TIMEOUT_MS).unref();
  const options = { ...accessOf(new URL(address)), noDelay: true, signal: hangUp.signal };
  const model = await connect(address, options as SocketOptions);
  model.on('error', () => {});
  const missing: string[] = [];
  let alarm: string | undefined;

  // Declaring what exists changes nothing, and is the only way to have the broker compare arguments.
  const ifPresent = async (name: string, find: Use, declare: Use): Promise<object> => {
    try {
      await onChannel(model, find);
    } catch (error) {
      if ((error as { code?: number }).code !== NOT_FOUND) throw error;
      missing.push(name);
      return {};
    }
    return onChannel(model, declare);
  };
  const comparing = {
    assertExchange: (name: string, type: string, options: Options.AssertExchange) =>
      ifPresent(
        name,
        (channel) => channel.checkExchange(name),
        (channel) => channel.assertExchange(name, type, options),
      ),
    assertQueue: (name: string, options: Options.AssertQueue) =>
      ifPresent(
        name,
        (channel) => channel.checkQueue(name),
        (channel) => channel.assertQueue(name, options),
      ),
    bindQueue: () => {},
  };
  try {
    await declareTopology(comparing as unknown as Channel);
    alarm = await findAlarm(model);
    if (alarm) throw new Error(`the broker raised an alarm: ${alarm}`);
    return missing;
  } finally {
    // A blocked connection never answers.
    if (alarm) hangUp.abort();
    else await model.close().catch(() => {});
  }
}

/** The broker tells only publishers of an alarm, so this publishes a blank message that no queue takes. */
async function findAlarm(model: ChannelModel): Promise<string | undefined> {
  const channel = await model.createConfirmChannel();
  return new Promise((resolve, reject) => {
    // The services do not need the default exchange, so their user may be barred from it.
    channel.on('error', () => resolve(undefined));
    model.once('blocked', resolve);
    channel.publish('', '', Buffer.from(' '), {}, (error) =>
      error ? reject(new Error('the broker did not confirm a message')) : resolve(undefined),
    );
  });
}

type Use = (channel: Channel) => Promise<object>;

// A refusal closes its channel, so each question has its own.
async function onChannel(model: ChannelModel, use: Use): Promise<object> {
  const channel = await model.createChannel();
  channel.on('error', () => {});
  return use(channel);
}
