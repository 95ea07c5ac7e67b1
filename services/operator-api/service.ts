import { createRenderer } from '../../mail/render.ts';
import { startCore } from '../../runtime/core.ts';
import { type Service, serve } from '../../runtime/http.ts';
import { lookOf } from '../../runtime/look-settings.ts';
import { createOperatorApi } from './app.ts';
import { startBulkJobs } from './bulk-jobs.ts';
import { registerMetrics } from './metrics.ts';
import type { OperatorApiSettings } from './settings.ts';

export async function startOperatorApi(settings: OperatorApiSettings): Promise<Service> {
  const render = createRenderer(lookOf(settings));
  const core = await startCore('operator-api', settings);
  registerMetrics(core);
  const jobs = startBulkJobs(core);
  return serve(core, await createOperatorApi(core, settings, { render, wakeJobs: jobs.wake }), jobs.stop);
}
