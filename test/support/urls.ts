export const AWKWARD_PASSWORD = 'p@ss/w%41rd#?,: şğü€';

/** The URL with these parts replaced, and these options added. */
export function changed(url: string, { username, password, ...parts }: Partial<URL>, options = {}) {
  const result = Object.assign(new URL(url), parts);
  if (username !== undefined) result.username = encodeURIComponent(username);
  if (password !== undefined) result.password = encodeURIComponent(password);
  for (const [name, value] of Object.entries(options)) result.searchParams.set(name, String(value));
  return result.href;
}
