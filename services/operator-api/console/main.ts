import { render } from 'preact';
import { useState } from 'preact/hooks';
import { ApiError } from '../client/client.ts';
import { html, type View } from './html.ts';
import { SignIn } from './pages/sign-in.ts';
import { openSession, type Session, SessionContext, signOut, storedKey } from './session.ts';
import { Shell } from './shell.ts';

function App({ resumed }: { resumed?: Session }): View {
  const [session, setSession] = useState(resumed);
  if (!session) return html`<${SignIn} onSignIn=${setSession} />`;
  return html`<${SessionContext.Provider} value=${session}><${Shell} /><//>`;
}

async function start(): Promise<void> {
  const key = storedKey();
  try {
    render(html`<${App} resumed=${key ? await openSession(key) : undefined} />`, document.body);
  } catch (error) {
    if (error instanceof ApiError && error.status === 401) return signOut();
    const notice = html`<p class="notice bad" role="alert">${(error as Error).message} Trying again…</p>`;
    render(html`<main class="sign-in">${notice}</main>`, document.body);
    setTimeout(start, 2_000);
  }
}

await start();
