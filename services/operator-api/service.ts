import { startCore } from '../../runtime/core.ts';
import { type Service, serve } from '../../runtime/http.ts';
import { createOperatorApi } from './app.ts';
import type { OperatorApiSettings } from './settings.ts';

export async function startOperatorApi(settings: OperatorApiSettings): Promise<Service> {
  const core = await startCore('operator-api', settings);
  return serve(core, await createOperatorApi(core, settings));
}
