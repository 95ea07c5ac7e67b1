// The whole view is in the address's fragment: a link can be shared, and no searched address reaches a proxy's log.
import { useEffect, useState } from 'preact/hooks';
import { type Query, queryString } from '../client/client.ts';

export type Params = Record<string, string | undefined>;
export type Route = { page: string; params: Params };

export function currentRoute(): Route {
  const [, page = '', query = ''] = /^#\/([^?]*)\??(.*)/.exec(location.hash) ?? [];
  return { page, params: Object.fromEntries(new URLSearchParams(query)) };
}

export function link(page: string, params: Query = {}): string {
  return `#/${page}${queryString(params)}`;
}

/** This view with some of its parameters changed. */
export function linkWith(changes: Query): string {
  const { page, params } = currentRoute();
  return link(page, { ...params, ...changes });
}

export function useRoute(): Route {
  const [route, setRoute] = useState(currentRoute);
  useEffect(() => {
    const follow = (): void => setRoute(currentRoute());
    follow();
    addEventListener('hashchange', follow);
    return () => removeEventListener('hashchange', follow);
  }, []);
  return route;
}
