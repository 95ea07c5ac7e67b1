import type { FastifyInstance } from 'fastify';
import { createApi } from '../../runtime/api.ts';
import type { Core } from '../../runtime/core.ts';
import { actionRoutes } from './routes/actions.ts';
import { readRoutes } from './routes/reads.ts';
import { statusRoute } from './routes/status.ts';
import type { OperatorApiSettings } from './settings.ts';

export function createOperatorApi(core: Core, settings: OperatorApiSettings): Promise<FastifyInstance> {
  return createApi(core, {
    title: 'Operator API',
    description: 'See whether mail is flowing, find any mail, and repair what is on the work list.',
    keys: [
      ...settings.OPERATOR_API_KEYS.map((entry) => ({ ...entry, role: 'operator' as const })),
      ...settings.SUPPORT_API_KEYS.map((entry) => ({ ...entry, role: 'support' as const })),
    ],
    routes: (api) => {
      statusRoute(api, core);
      readRoutes(api, core);
      actionRoutes(api, core);
    },
  });
}
