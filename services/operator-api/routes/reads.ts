import { getNotification } from '../../../db/notifications/get.ts';
import { type Api, idInPath } from '../../../runtime/api.ts';
import type { Core } from '../../../runtime/core.ts';
import { problems } from '../../../runtime/problem.ts';
import { notificationDetailSchema } from '../schemas.ts';

const one = {
  summary: 'Read one notification, with its event and history',
  params: idInPath,
  response: { 200: notificationDetailSchema, ...problems({ 404: 'There is no such notification.' }) },
};

export function readRoutes(api: Api, { db }: Core): void {
  api.get('/notifications/:id', { schema: one }, ({ params }) => getNotification(db, params.id));
}
