import { z } from 'zod';
import type { Page, Position } from '../../db/page.ts';
import { wholeNumber } from '../../runtime/settings.ts';

export type List<Item> = { items: Item[]; nextCursor: string | null };

/** `limit` and `cursor`, for a list whose ids look like `idPattern`. */
export function paging(idPattern: RegExp) {
  const cursor = z.string().transform((text, context): Position => {
    const [, time, id = ''] = /^(\d{1,14}) (.+)$/.exec(Buffer.from(text, 'base64url').toString()) ?? [];
    const position = { at: new Date(Number(time)), id };
    if (!idPattern.test(id) || cursorOf(position) !== text) context.addIssue('must be a nextCursor of this list');
    return position;
  });
  return { limit: wholeNumber(1, 500).default(50), cursor: cursor.optional() };
}

export function listOf<Item>({ items, next }: Page<Item>): List<Item> {
  return { items, nextCursor: next ? cursorOf(next) : null };
}

export function listSchema(item: z.ZodType): z.ZodType {
  return z.object({ items: z.array(item), nextCursor: z.string().nullable() });
}

function cursorOf({ at, id }: Position): string {
  return Buffer.from(`${at.getTime()} ${id}`).toString('base64url');
}
