import { type GetOrder, noSuchOrder } from '../../../db/orders/get.ts';
import { type Api, idInPath } from '../../../runtime/api.ts';
import { problems } from '../../../runtime/problem.ts';
import { orderResponse, responseOf } from '../order-response.ts';

const schema = {
  summary: 'Read an order and the state of its mail',
  params: idInPath,
  response: { 200: orderResponse, ...problems({ 404: 'There is no such order.' }) },
};

export function getRoute(api: Api, getOrder: GetOrder): void {
  api.get('/orders/:id', { schema }, async ({ params }) => {
    const stored = await getOrder(params.id);
    if (!stored) throw noSuchOrder();
    return responseOf(stored);
  });
}
