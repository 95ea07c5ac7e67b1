import { test as base, inject } from 'vitest';
import { removeFolder, temporaryFolder } from './folders.ts';
import { type Stores, startOwnStores } from './stores.ts';
import { createSystem, type System, type SystemOptions } from './system.ts';

type Options = SystemOptions & { stores?: Partial<Stores> };

/** A system for a whole file: start it in `beforeAll`, and call its `stop` in `afterAll`. */
export function startSharedSystem({ stores, ...options }: Options = {}) {
  return createSystem({ ...inject('stores'), ...stores }, options);
}

interface Fixtures {
  /** Removed when the test ends. If it failed, the services' logs are printed first. */
  startSystem: (options?: Options) => Promise<System>;
  /** Servers that this test may restart or starve. Pass their `stores` to `startSystem`. */
  startOwnStores: typeof startOwnStores;
  /** A temporary folder. */
  folder: string;
}

export const test = base.extend<Fixtures>({
  async startSystem({ task }, use) {
    const starts: Promise<System>[] = [];
    await use((options) => {
      const start = startSharedSystem(options);
      starts.push(start);
      return start;
    });
    for (const result of await Promise.allSettled(starts)) {
      if (result.status === 'rejected') continue;
      if (task.result?.state === 'fail') console.error(`Logs of "${task.name}":\n${result.value.logs()}`);
      await result.value.stop();
    }
  },
  async startOwnStores({ onTestFinished }, use) {
    await use(async (options) => {
      const own = await startOwnStores(options);
      onTestFinished(own.stop);
      return own;
    });
  },
  async folder({ onTestFinished }, use) {
    const folder = temporaryFolder();
    onTestFinished(() => removeFolder(folder));
    await use(folder);
  },
});
