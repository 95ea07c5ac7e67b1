import type { Query } from '../../services/operator-api/client/client.ts';
import type { Notification, Page } from '../../services/operator-api/client/types.ts';
import { age } from '../../services/operator-api/client/wording.ts';
import { type Session, tell } from './session.ts';
import { type Cell, table } from './text.ts';

const LARGEST_PAGE = 500;

export type Paging = { limit: number; all?: boolean };
export type Layout<Item> = { head: string[]; row: (item: Item) => Cell[]; empty: string };

export const notificationLayout: Layout<Notification> = {
  head: ['ID', 'STATE', 'AGE', 'RECIPIENT', 'REPLY'],
  row: (mail) => [mail.id, mail.state, age(mail.createdAt), mail.recipient, mail.smtpResponse ?? mail.lastError],
  empty: 'No mail matches.',
};

export function linesOf<Item>(items: Item[], { head, row, empty }: Layout<Item>): string[] {
  return items.length > 0 ? table([head, ...items.map(row)], process.stdout.columns) : [empty];
}

/** Prints as many pages as were asked for, and returns how many items they held. */
export async function printList<Item>(
  { print }: Session,
  { limit, all }: Paging,
  read: (page: Query) => Promise<Page<Item>>,
  layout: Layout<Item>,
): Promise<number> {
  const wanted = all ? Number.POSITIVE_INFINITY : limit;
  const items: Item[] = [];
  let cursor: string | null = null;
  do {
    const page: Page<Item> = await read({ limit: Math.min(wanted - items.length, LARGEST_PAGE), cursor });
    items.push(...page.items);
    cursor = page.nextCursor;
  } while (cursor && items.length < wanted);

  const more = cursor !== null || items.length > wanted;
  items.splice(wanted);
  print({ items, more }, () => linesOf(items, layout));
  if (more) tell('There are more: raise --limit, or add --all.');
  return items.length;
}
