import { once } from 'node:events';
import { type AddressInfo, connect, createServer } from 'node:net';

/** Returns `url` by way of a proxy that adds `delayMs` to every round trip. It lasts as long as this process. */
export async function delayed(url: string, delayMs: number): Promise<string> {
  const target = new URL(url);
  const upstream = { host: target.hostname, port: Number(target.port), noDelay: true };
  const proxy = createServer({ noDelay: true }, (client) => {
    const server = connect(upstream);
    client.pipe(server);
    server.on('data', (chunk) => setTimeout(() => client.write(chunk), delayMs));
    server.on('close', () => setTimeout(() => client.end(), delayMs));
    server.on('error', () => client.destroy());
    client.on('error', () => server.destroy());
  });
  await once(proxy.listen(0, '127.0.0.1').unref(), 'listening');
  target.port = String((proxy.address() as AddressInfo).port);
  return target.href;
}
