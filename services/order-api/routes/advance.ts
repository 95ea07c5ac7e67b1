import { createAdvance, type Step } from '../../../db/orders/advance.ts';
import { cancellationRequest, shipmentRequest } from '../../../domain/order.ts';
import { type Api, idInPath } from '../../../runtime/api.ts';
import type { Core } from '../../../runtime/core.ts';
import { problems } from '../../../runtime/problem.ts';
import { orderResponse, responseOf } from '../order-response.ts';

const ship = {
  summary: 'Ship a parcel',
  description: 'Each parcel gets its own mail. A repeat sends nothing.',
  params: idInPath,
  body: shipmentRequest,
  response: {
    200: orderResponse,
    ...problems({
      404: 'There is no such order.',
      409: 'The order is cancelled.',
      422: 'This parcel was already shipped with other content.',
    }),
  },
};

const cancel = {
  summary: 'Cancel an order',
  description: 'A repeat sends nothing.',
  params: idInPath,
  body: cancellationRequest,
  response: { 200: orderResponse, ...problems({ 404: 'There is no such order.' }) },
};

export function advanceRoutes(api: Api, { db, relay, log }: Core): void {
  const advanceOrder = createAdvance(db);

  async function advance(id: string, step: Step): Promise<unknown> {
    const { stored, queued } = await advanceOrder(id, step);
    if (queued) {
      relay.wake();
      log.info({ notificationId: queued }, 'event accepted');
    }
    return responseOf(stored);
  }

  api.post('/orders/:id/ship', { schema: ship }, ({ params, body }) =>
    advance(params.id, { type: 'order.shipped', shipment: body }),
  );
  api.post('/orders/:id/cancel', { schema: cancel }, ({ params, body }) =>
    advance(params.id, { type: 'order.cancelled', cancellation: body }),
  );
}
