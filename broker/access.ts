import { readFileSync } from 'node:fs';
import { credentials, type SocketOptions } from 'amqplib';

/** The login and the TLS files of an AMQP URL. The options have the names that RabbitMQ's own clients use. */
export function accessOf(url: URL): SocketOptions {
  const file = (option: string): Buffer | undefined => {
    const path = url.searchParams.get(option);
    return path ? readFileSync(path) : undefined;
  };
  const [user, password] = [decodeURIComponent(url.username), decodeURIComponent(url.password)];
  return {
    // amqplib would decode these as Latin-1, which garbles all that is not ASCII.
    credentials: user ? credentials.plain(user, password) : undefined,
    ca: file('cacertfile'),
    cert: file('certfile'),
    key: file('keyfile'),
  } as SocketOptions;
}
