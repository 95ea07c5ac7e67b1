import { z } from 'zod';
import { orderStatuses, type StoredOrder } from '../../db/orders/get.ts';
import { eventTypes } from '../../domain/event.ts';
import { states } from '../../domain/states.ts';

export const orderResponse = z
  .looseObject({
    id: z.string(),
    status: z.enum(orderStatuses),
    total: z.int().optional(),
    createdAt: z.iso.datetime(),
    notifications: z.array(z.object({ id: z.string(), type: z.enum(eventTypes), state: z.enum(states) })),
  })
  .describe('The order with the state of its mail. The fields of the request follow, until they are erased or expire.');

export function responseOf({
  id,
  status,
  createdAt,
  notifications,
  order,
}: StoredOrder): z.output<typeof orderResponse> {
  const shown = notifications.map(({ id, type, state }) => ({ id, type, state }));
  return { id, status, createdAt: createdAt.toISOString(), notifications: shown, ...order };
}
