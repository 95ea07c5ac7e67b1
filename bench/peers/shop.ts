import Fastify from 'fastify';
import pg from 'pg';
import { pino } from 'pino';

export type Order = {
  id: string;
  reference?: string;
  customer: { email: string; name?: string; locale?: string };
  currency: string;
  items: { isbn?: string; title: string; quantity: number; unitPrice: number }[];
  adjustments?: { label: string; amount: number }[];
  shippingAddress?: string[];
};

export const log = pino();
export const isApi = process.argv[2] === 'api';

export function setting(name: string): string {
  const value = process.env[name];
  if (value === undefined) throw new Error(`${name} is not set.`);
  return value;
}

export const smtpConnections = Number(setting('SMTP_CONNECTIONS'));

export function openPool(max?: number): pg.Pool {
  return new pg.Pool({ connectionString: setting('DATABASE_URL'), max });
}

export const INSERT_ORDER = 'insert into orders (id, body) values ($1, $2) on conflict do nothing';

export async function insertOrder(pool: pg.Pool, order: Order): Promise<void> {
  await pool.query({ name: 'order', text: INSERT_ORDER, values: [order.id, JSON.stringify(order)] });
}

export function totalOf({ items, adjustments = [] }: Order): number {
  const goods = items.reduce((sum, item) => sum + item.quantity * item.unitPrice, 0);
  return adjustments.reduce((sum, { amount }) => sum + amount, goods);
}

const text = { type: 'string', minLength: 1, maxLength: 1000 };
const object = (required: string[], properties: object): object => ({ type: 'object', required, properties });
const orderSchema = object(['id', 'customer', 'currency', 'items'], {
  id: { ...text, maxLength: 100 },
  reference: text,
  customer: object(['email'], { email: { ...text, format: 'email' }, name: text, locale: text }),
  currency: { type: 'string', pattern: '^[A-Z]{3}$' },
  items: {
    type: 'array',
    minItems: 1,
    maxItems: 1000,
    items: object(['title', 'quantity', 'unitPrice'], {
      isbn: text,
      title: text,
      quantity: { type: 'integer', minimum: 1 },
      unitPrice: { type: 'integer', minimum: 0 },
    }),
  },
  adjustments: { type: 'array', items: object(['label', 'amount'], { label: text, amount: { type: 'integer' } }) },
  shippingAddress: { type: 'array', items: text },
});

/** The order API of every peer. `accept` resolves once the order and its job are on disk. */
export async function serveOrders(pool: pg.Pool, accept: (order: Order) => Promise<unknown>): Promise<void> {
  await pool.query(
    'create table orders (id text primary key, body json not null, created_at timestamptz default now())',
  );
  const authorization = `Bearer ${setting('ORDER_API_KEYS')}`;
  // Fastify's own request log has two lines a request, so the route writes one instead.
  const app = Fastify();
  app.post<{ Body: Order }>('/v1/orders', { schema: { body: orderSchema } }, async ({ headers, body }, reply) => {
    if (headers.authorization !== authorization) return reply.code(401).send();
    await accept(body);
    log.info({ orderId: body.id }, 'order accepted');
    reply.code(201).header('location', `/v1/orders/${body.id}`);
    return { ...body, status: 'confirmed', total: totalOf(body) };
  });
  await app.listen({ host: '127.0.0.1', port: 0 });
  log.info({ port: app.addresses()[0]?.port }, 'listening');
}
