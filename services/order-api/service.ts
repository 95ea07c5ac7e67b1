import { startCore } from '../../runtime/core.ts';
import { type Service, serve } from '../../runtime/http.ts';
import { createOrderApi } from './app.ts';
import type { OrderApiSettings } from './settings.ts';

export async function startOrderApi(settings: OrderApiSettings): Promise<Service> {
  const core = await startCore('order-api', settings);
  return serve(core, await createOrderApi(core, settings));
}
