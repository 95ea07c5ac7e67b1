import { hash } from 'node:crypto';
import { readFile } from 'node:fs/promises';
import { fileURLToPath } from 'node:url';
import fastifyStatic from '@fastify/static';
import type { FastifyInstance } from 'fastify';

// The build puts the console's scripts here, with everything that they import, in the layout of the source.
const BROWSER_FILES = new URL('./browser', import.meta.url);
const HOME = 'console/services/operator-api/console';

const libraries = { preact: 'vendor/preact.js', 'preact/hooks': 'vendor/hooks.js', htm: 'vendor/htm.js' };
const importMap = JSON.stringify({
  imports: Object.fromEntries(Object.entries(libraries).map(([name, file]) => [name, `./console/${file}`])),
});

// Every address is relative, so that a proxy may put the console under a path.
const page = `<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>Bookstore mail</title>
<link rel="icon" href="${HOME}/static/icon.svg">
${['base', 'layout', 'pages'].map((name) => `<link rel="stylesheet" href="${HOME}/static/${name}.css">`).join('\n')}
<script type="importmap">${importMap}</script>
<script type="module" src="${HOME}/main.js"></script>
<body><noscript>The console needs JavaScript. The bookstore command does the same from a terminal.</noscript></body>
</html>`;

const LOCKED = "default-src 'none'; base-uri 'none'; form-action 'none'";
const CONSOLE_POLICY = [
  LOCKED,
  `script-src 'self' 'sha256-${hash('sha256', importMap, 'base64')}'`,
  "style-src 'self'; img-src 'self'; connect-src 'self'; frame-src 'self'; frame-ancestors 'none'",
  "require-trusted-types-for 'script'",
].join('; ');
// A mail needs its inline styles. A srcdoc frame would inherit the policy above, so mail gets a page of its own.
const MAIL_POLICY = `${LOCKED}; style-src 'unsafe-inline'; img-src data:; frame-ancestors 'self'; sandbox allow-same-origin`;

/** The web console. Its files hold no data and need no key. */
export async function serveConsole(app: FastifyInstance): Promise<void> {
  const hidden = { schema: { hide: true } };
  app.addHook('onRequest', async (_request, reply) => {
    reply.headers({
      'content-security-policy': CONSOLE_POLICY,
      'x-content-type-options': 'nosniff',
      'referrer-policy': 'no-referrer',
      'cache-control': 'no-cache',
    });
  });

  app.get('/', hidden, (_request, reply) => reply.type('text/html; charset=utf-8').send(page));
  app.get('/console/mail-frame', hidden, (_request, reply) =>
    reply.header('content-security-policy', MAIL_POLICY).type('text/html; charset=utf-8').send('<!doctype html>'),
  );
  for (const [name, file] of Object.entries(libraries)) {
    const source = await readFile(new URL(import.meta.resolve(name)));
    app.get(`/console/${file}`, hidden, (_request, reply) => reply.type('text/javascript; charset=utf-8').send(source));
  }
  await app.register(fastifyStatic, {
    root: fileURLToPath(BROWSER_FILES),
    prefix: '/console/',
    wildcard: false,
    cacheControl: false,
    decorateReply: false,
  });
}
