import { setTimeout as sleep } from 'node:timers/promises';
import { Connection, openConnections, orderRequest } from '../parts/client.ts';
import { numbersOf } from '../parts/orders.ts';
import { percentile } from '../parts/report.ts';
import { newOrders, type System } from '../parts/system.ts';

export const STEADY_RATE = 200;

export type Latency = { p50: number; p99: number };

/** Milliseconds from request to mail. Orders leave on a schedule, so a slow answer does not thin out the load. */
export async function measureLatency({ api, sink }: System, seconds: number): Promise<Latency> {
  const orders = newOrders(STEADY_RATE * seconds);
  const requests = numbersOf(orders).map((number) => orderRequest(number));
  const free = await openConnections(api.port);
  const mailsBefore = sink.mails;
  const sentAt: number[] = [];
  const answers: Promise<void>[] = [];

  async function send(request: Buffer): Promise<void> {
    const connection = free.pop() ?? new Connection(api.port);
    await connection.send(request);
    free.push(connection);
  }

  const began = performance.now();
  for (const [index, request] of requests.entries()) {
    const wait = began + (index * 1000) / STEADY_RATE - performance.now();
    if (wait > 0) await sleep(wait);
    sentAt.push(performance.now());
    answers.push(send(request));
  }
  await Promise.all(answers);
  await sink.reach(mailsBefore + orders.count);
  for (const connection of free) connection.close();
  sink.assertOneMailEach(orders);

  const latencies = sentAt.map((at, index) => sink.firstMailAt(orders.first + index) - at);
  return { p50: percentile(latencies, 50), p99: percentile(latencies, 99) };
}
