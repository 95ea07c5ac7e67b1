import { type Channel, type ChannelModel, connect, type Options, type SocketOptions } from 'amqplib';
import { accessOf } from './access.ts';
import { declareTopology } from './topology.ts';

const TIMEOUT_MS = 15_000;
const NOT_FOUND = 404;

/** Compares what the broker has with the topology, and declares nothing. Returns what is missing; throws what differs. */
export async function inspectBroker(address: string): Promise<string[]> {
  const options = { ...accessOf(new URL(address)), noDelay: true, signal: AbortSignal.timeout(TIMEOUT_MS) };
  const model = await connect(address, options as SocketOptions);
  model.on('error', () => {});
  const missing: string[] = [];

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
    return missing;
  } finally {
    await model.close().catch(() => {});
  }
}

type Use = (channel: Channel) => Promise<object>;

// A refusal closes its channel, so each question has its own.
async function onChannel(model: ChannelModel, use: Use): Promise<object> {
  const channel = await model.createChannel();
  channel.on('error', () => {});
  return use(channel);
}
