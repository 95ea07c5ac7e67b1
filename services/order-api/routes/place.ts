import { Counter } from 'prom-client';
import { z } from 'zod';
import { recordOf } from '../../../db/notifications/record.ts';
import { createAccept } from '../../../db/orders/accept.ts';
import type { GetOrder } from '../../../db/orders/get.ts';
import type { OrderEvent } from '../../../domain/event.ts';
import { notificationId, uuidOfKey } from '../../../domain/id.ts';
import { InvalidInput } from '../../../domain/invalid-input.ts';
import { orderRequest } from '../../../domain/order.ts';
import { type Api, idempotencyKey } from '../../../runtime/api.ts';
import type { Core } from '../../../runtime/core.ts';
import { problems } from '../../../runtime/problem.ts';
import { orderResponse, responseOf } from '../order-response.ts';

const schema = {
  summary: 'Place an order',
  description: 'Answers once the order is on disk. A repeat gets the same answer, with `Idempotent-Replayed: true`.',
  headers: z.looseObject({ 'idempotency-key': idempotencyKey.optional().describe('Required if the order has no id.') }),
  body: orderRequest,
  response: {
    201: orderResponse,
    ...problems({ 413: 'The body is over 1 MiB.', 422: 'The id or the key was already used for another order.' }),
  },
};

export function placeRoute(api: Api, { db, relay, log, metrics }: Core, getOrder: GetOrder): void {
  const accept = createAccept(db, getOrder, () => relay.leaseMs());
  const accepted = new Counter({ name: 'bookstore_orders_total', help: 'New orders accepted.', registers: [metrics] });

  api.post('/orders', { schema }, async ({ body, headers }, reply) => {
    const key = headers['idempotency-key'] && uuidOfKey(headers['idempotency-key']);
    const orderId = body.id ?? key;
    if (!orderId) {
      throw new InvalidInput([{ pointer: '/id', detail: 'is required, unless you send an Idempotency-Key header' }]);
    }
    const order = { id: orderId, ...body };
    const event: OrderEvent = { version: 1, type: 'order.confirmed', occurredAt: new Date().toISOString(), order };
    const confirmation = recordOf(notificationId(event), event);
    const { id, type } = confirmation;
    const { stored, repeated, outbox } = await accept({ order, confirmation, key, shopsOwnId: body.id !== undefined });

    if (repeated) reply.header('idempotent-replayed', 'true');
    else {
      if (outbox) relay.handOver({ outboxId: outbox.id, id, type, event: confirmation.event }, outbox.leased);
      else relay.wake();
      accepted.inc();
      log.info({ notificationId: id }, 'order accepted');
    }
    reply.code(201).header('location', `/v1/orders/${encodeURIComponent(stored.id)}`);
    return responseOf(stored);
  });
}
