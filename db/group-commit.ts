import { DatabaseUnavailable } from './errors.ts';

const MAX_BYTES = 4 * 1024 * 1024;

type Member<Item, Result> = { item: Item; resolve: (result: Result) => void; reject: (error: unknown) => void };

type Grouping<Item> = {
  /** Items that share a key never share a statement: the later one waits for the next. */
  keysOf?: (item: Item) => string[];
  bytesOf?: (item: Item) => number;
  maxMembers?: number;
};

/**
 * Turns a write of many items into a function of one. An idle writer starts at once, and a busy one takes
 * all that has piled up when it is done. `write` returns one result for each item, in their order.
 */
export function groupCommit<Item, Result>(
  write: (items: Item[]) => Promise<Result[]>,
  { keysOf, bytesOf, maxMembers = 500 }: Grouping<Item> = {},
): (item: Item) => Promise<Result> {
  let waiting: Member<Item, Result>[] = [];
  let writing = false;

  function takeGroup(): Member<Item, Result>[] {
    const group: Member<Item, Result>[] = [];
    const later: Member<Item, Result>[] = [];
    const taken = new Set<string>();
    let bytes = 0;
    for (const member of waiting) {
      const full = group.length === maxMembers || bytes > MAX_BYTES;
      const keys = full ? [] : (keysOf?.(member.item) ?? []);
      if (full || keys.some((key) => taken.has(key))) {
        later.push(member);
        continue;
      }
      for (const key of keys) taken.add(key);
      bytes += bytesOf?.(member.item) ?? 0;
      group.push(member);
    }
    waiting = later;
    return group;
  }

  async function writeGroup(group: Member<Item, Result>[]): Promise<void> {
    try {
      const results = await write(group.map((member) => member.item));
      for (const [index, member] of group.entries()) member.resolve(results[index] as Result);
    } catch (error) {
      if (group.length === 1 || error instanceof DatabaseUnavailable) {
        for (const member of group) member.reject(error);
        return;
      }
      // One bad member must not fail the others: halve the group until it stands alone.
      const half = group.length >> 1;
      await writeGroup(group.slice(0, half));
      await writeGroup(group.slice(half));
    }
  }

  async function writeNext(): Promise<void> {
    await writeGroup(takeGroup());
    writing = waiting.length > 0;
    if (writing) setImmediate(writeNext);
  }

  return (item) =>
    new Promise((resolve, reject) => {
      waiting.push({ item, resolve, reject });
      if (writing) return;
      writing = true;
      // Whatever else this turn of the event loop has read joins the group.
      setImmediate(writeNext);
    });
}
