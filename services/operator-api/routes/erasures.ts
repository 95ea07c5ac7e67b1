import { z } from 'zod';
import { erasePerson } from '../../../db/orders/erase.ts';
import { emailAddress } from '../../../domain/address.ts';
import type { Api } from '../../../runtime/api.ts';
import type { Core } from '../../../runtime/core.ts';
import { problems } from '../../../runtime/problem.ts';
import { forOperators, operatorsOnly } from '../schemas.ts';

const schema = {
  summary: "Remove a person's data, and discard their unsent mail for good",
  body: z.strictObject({ email: emailAddress, dryRun: z.boolean().default(false) }),
  response: {
    200: z.object({
      dryRun: z.boolean(),
      orders: z.int(),
      notifications: z.int(),
      discarded: z.int().describe('How many of the notifications will now never be sent.'),
      mentions: z.int().describe("Other customers' events and notes from which only the address is taken."),
    }),
    ...problems(operatorsOnly),
  },
};

export function erasureRoute(api: Api, { db, log }: Core): void {
  api.post('/erasures', { schema, ...forOperators }, async ({ body, caller }) => {
    const removed = await erasePerson(db, { ...body, by: caller.name });
    if (!body.dryRun) log.info({ action: 'erase', ...removed }, 'operator acted');
    return { dryRun: body.dryRun, ...removed };
  });
}
