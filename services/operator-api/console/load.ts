import { useEffect, useState } from 'preact/hooks';
import { ApiError, type Client } from '../client/client.ts';
import { signOut, useSession } from './session.ts';

const REFRESH = 'refresh';

/** With both `data` and `error`, the data is from `at`, before things went wrong. */
export type Loaded<Data> = { data?: Data; error?: Error; at?: string };

/** Has everything on the page read again, as after an action. */
export function refresh(): void {
  dispatchEvent(new Event(REFRESH));
}

/** Reads now, when `inputs` change, on `refresh()`, and every `everyMs` while the tab is in view. */
export function useLoad<Data>(
  read: (client: Client) => Promise<Data>,
  inputs: unknown[],
  everyMs = 5_000,
): Loaded<Data> {
  const { client } = useSession();
  const key = JSON.stringify(inputs);
  const [loaded, setLoaded] = useState<Loaded<Data> & { key?: string }>({});

  useEffect(() => {
    let latest = 0;
    let timer: number | undefined;
    async function load(): Promise<void> {
      clearTimeout(timer);
      const turn = ++latest;
      const outcome = await read(client).then(
        (data) => ({ data, at: new Date().toISOString(), error: undefined }),
        (error: Error) => ({ error }),
      );
      if (turn !== latest) return;
      if (outcome.error instanceof ApiError && outcome.error.status === 401) return signOut();
      setLoaded((before) => ({ ...(before.key === key && before), ...outcome, key }));
      if (everyMs > 0) timer = setTimeout(loadIfSeen, everyMs);
    }
    function loadIfSeen(): void {
      if (!document.hidden && everyMs > 0) load();
    }

    load();
    addEventListener(REFRESH, load);
    document.addEventListener('visibilitychange', loadIfSeen);
    return () => {
      latest++;
      clearTimeout(timer);
      removeEventListener(REFRESH, load);
      document.removeEventListener('visibilitychange', loadIfSeen);
    };
  }, [key, everyMs]);

  return loaded.key === key ? loaded : {};
}
