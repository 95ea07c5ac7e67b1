export interface Answer {
  status: number;
  headers: Headers;
  /** Parsed if it is JSON, else the text. */
  body: any;
  text: string;
}

type HeaderValues = Record<string, string>;

/** A client of either API. A string or bytes are sent as they are, anything else as JSON. */
export function httpClient(baseUrl: string | (() => string), key?: string) {
  const base = typeof baseUrl === 'string' ? () => baseUrl : baseUrl;

  async function request(method: string, path: string, body?: unknown, headers: HeaderValues = {}): Promise<Answer> {
    const sent = new Headers(key ? { authorization: `Bearer ${key}` } : {});
    if (body !== undefined) sent.set('content-type', 'application/json');
    for (const [name, value] of Object.entries(headers)) sent.set(name, value);
    const payload: any = typeof body === 'string' || body instanceof Uint8Array ? body : JSON.stringify(body);
    const response = await fetch(base() + path, { method, headers: sent, body: payload });
    const text = await response.text();
    const isJson = text && response.headers.get('content-type')?.includes('json');
    return { status: response.status, headers: response.headers, body: isJson ? JSON.parse(text) : text, text };
  }

  return {
    get url() {
      return base();
    },
    request,
    get: (path: string, headers?: HeaderValues) => request('GET', path, undefined, headers),
    post: (path: string, body?: unknown, headers?: HeaderValues) => request('POST', path, body, headers),
    /** The same API with another key, or with none. */
    withKey: (other?: string) => httpClient(base, other),
  };
}
