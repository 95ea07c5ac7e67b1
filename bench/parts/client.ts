import { once } from 'node:events';
import { connect, type Socket } from 'node:net';
import { sampleOrder } from './orders.ts';

export const API_KEY = 'benchmark-key-of-24-characters';
export const CONNECTIONS = 64;

/** The bytes of a request, so that they can be made before the clock starts. */
export function request(method: 'GET' | 'POST', path: string, body?: unknown): Buffer {
  const head = `${method} ${path} HTTP/1.1\r\nhost: localhost\r\nauthorization: Bearer ${API_KEY}\r\n`;
  if (body === undefined) return Buffer.from(`${head}\r\n`);
  const json = JSON.stringify(body);
  return Buffer.from(
    `${head}content-type: application/json\r\ncontent-length: ${Buffer.byteLength(json)}\r\n\r\n${json}`,
  );
}

export function orderRequest(number: number, itemCount?: number): Buffer {
  return request('POST', '/v1/orders', sampleOrder(number, itemCount));
}

/** One keep-alive connection, one request at a time. Node's own client would cost as much as the API under test. */
export class Connection {
  readonly #socket: Socket;
  #answer: Pending | undefined;
  #head = '';
  #bodyLeft: number | undefined;

  constructor(port: number) {
    const buffer = Buffer.allocUnsafe(64 * 1024);
    const onread = { buffer, callback: (length: number): boolean => this.#read(buffer, length) };
    this.#socket = connect({ port, host: '127.0.0.1', noDelay: true, onread });
    this.#socket.on('error', (error) => this.#answer?.reject(error));
    this.#socket.on('close', () => this.#answer?.reject(new Error('The API closed the connection.')));
  }

  async opened(): Promise<this> {
    await once(this.#socket, 'connect');
    return this;
  }

  /** Resolves when the whole answer has arrived, and fails unless it is a success. */
  send(bytes: Buffer): Promise<void> {
    return new Promise((resolve, reject) => {
      this.#answer = { resolve, reject };
      this.#socket.write(bytes);
    });
  }

  close(): void {
    this.#socket.destroy();
  }

  #read(buffer: Buffer, length: number): boolean {
    if (this.#bodyLeft === undefined) {
      this.#head += buffer.toString('latin1', 0, length);
      const headEnd = this.#head.indexOf('\r\n\r\n');
      if (headEnd < 0) return true;
      this.#bodyLeft = Number(/content-length: (\d+)/i.exec(this.#head)?.[1]) - (this.#head.length - headEnd - 4);
    } else {
      this.#bodyLeft -= length;
    }
    if (this.#bodyLeft > 0) return true;
    if (this.#bodyLeft === 0 && this.#head.startsWith('HTTP/1.1 2')) this.#answer?.resolve();
    else this.#answer?.reject(new Error(`The API answered: ${this.#head.slice(0, 1000)}`));
    this.#head = '';
    this.#bodyLeft = undefined;
    return true;
  }
}

type Pending = { resolve: () => void; reject: (error: Error) => void };

export function openConnections(port: number, count: number = CONNECTIONS): Promise<Connection[]> {
  return Promise.all(Array.from({ length: count }, () => new Connection(port).opened()));
}

/** Sends the requests as fast as they are answered, and closes the connections. */
export async function sendAll(connections: Connection[], requests: Iterable<Buffer>): Promise<void> {
  const shared = requests[Symbol.iterator]();
  try {
    await Promise.all(
      connections.map(async (connection) => {
        for (let next = shared.next(); !next.done; next = shared.next()) await connection.send(next.value);
      }),
    );
  } finally {
    for (const connection of connections) connection.close();
  }
}
