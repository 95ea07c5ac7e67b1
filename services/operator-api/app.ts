import type { FastifyInstance } from 'fastify';
import type { Renderer } from '../../mail/render.ts';
import { createApi } from '../../runtime/api.ts';
import type { Core } from '../../runtime/core.ts';
import { actionRoutes } from './routes/actions.ts';
import { erasureRoute } from './routes/erasures.ts';
import { jobRoutes } from './routes/jobs.ts';
import { readRoutes } from './routes/reads.ts';
import { statusRoutes } from './routes/status.ts';
import { serveConsole } from './serve-console.ts';
import type { OperatorApiSettings } from './settings.ts';

type Parts = { render: Renderer; wakeJobs: () => void };

export async function createOperatorApi(
  core: Core,
  settings: OperatorApiSettings,
  { render, wakeJobs }: Parts,
): Promise<FastifyInstance> {
  const app = await createApi(core, {
    title: 'Operator API',
    description: 'See whether mail is flowing, find any mail, and repair what is on the work list.',
    keys: [
      ...settings.OPERATOR_API_KEYS.map((entry) => ({ ...entry, role: 'operator' as const })),
      ...settings.SUPPORT_API_KEYS.map((entry) => ({ ...entry, role: 'support' as const })),
    ],
    routes: (api) => {
      statusRoutes(api, core);
      readRoutes(api, core, render, settings.MAIL_FROM?.address);
      actionRoutes(api, core);
      jobRoutes(api, core, wakeJobs);
      erasureRoute(api, core);
    },
  });
  await app.register(serveConsole);
  return app;
}
