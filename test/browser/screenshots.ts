// Photographs every page: empty and full, wide and narrow, light and dark. The mail and its failures are staged.
// Usage: npm run build && npx tsx test/browser/screenshots.ts <folder>
import { join } from 'node:path';
import { anOrder, confirmationId } from '../support/orders.ts';
import { startOwnStores } from '../support/stores.ts';
import { createSystem } from '../support/system.ts';
import { until } from '../support/until.ts';
import { doubtedOrder, drained, finished, refusedOrders, sentOrder } from '../support/work-list.ts';
import { openBrowser } from './browser.ts';

const [folder] = process.argv.slice(2);
if (!folder) throw new Error('Name the folder for the pictures.');
const own = await startOwnStores();
const system = await createSystem(own.stores);

try {
  const { page, open, signIn, press, sees, faults } = await openBrowser(system);
  async function shoot(name: string) {
    await until(async () => (await page.locator('.loading, iframe:not([height])').count()) === 0);
    for (const width of [1280, 390]) {
      await page.setViewportSize({ width, height: 800 });
      for (const colorScheme of ['light', 'dark'] as const) {
        await page.emulateMedia({ colorScheme });
        const height = width > 390 ? 800 : 1200;
        await page.screenshot({
          path: join(folder, `${name}-${width}-${colorScheme}.png`),
          fullPage: true,
          clip: { x: 0, y: 0, width, height },
        });
      }
    }
  }
  async function tour(stage: string, pages: Record<string, string>) {
    for (const [name, fragment] of Object.entries(pages)) {
      await open(fragment);
      await page.reload();
      await sees('Sign out');
      await shoot(`${stage}-${name}`);
    }
  }
  const menu = { overview: '', work: 'work', doubt: 'in-doubt', search: 'search', jobs: 'jobs', audit: 'audit' };

  await open();
  await sees('Sign in');
  await shoot('empty-sign-in');
  await signIn();
  await tour('empty', { ...menu, mail: 'mail?id=none:order.confirmed' });

  await refusedOrders(system, 312, (to) => `552 5.2.2 <${to}>: Mailbox is full`);
  const [unknown] = await refusedOrders(
    system,
    47,
    (to) => `550 5.1.1 <${to}>: Recipient address rejected: User unknown`,
  );
  await system.publish({ version: 1, type: 'order.confirmed', order: anOrder({ currency: 'Euro' }) });
  await Promise.all([doubtedOrder(system), doubtedOrder(system)]);
  for (let count = 0; count < 20; count++) await system.placeOrder();
  const doubted = await doubtedOrder(system);
  const sent = await sentOrder(system);
  await drained(system);
  const { group } = await system.notification(confirmationId(unknown));
  await finished(system, await system.operator.post('/v1/dead-letters/discard', { filter: { group }, limit: 3 }));
  const [largest] = (await system.operator.get('/v1/dead-letters/groups')).body.items;
  await system.operator.post('/v1/dead-letters/replay', { filter: { group: largest.group }, perSecond: 4 });
  await system.support.post(`/v1/notifications/${confirmationId(sent)}/resend`, {}, { 'idempotency-key': 'one' });
  const [dead] = (await system.operator.get(`/v1/dead-letters?group=${group}`)).body.items;
  await tour('full', {
    ...menu,
    dead: `mail?id=${dead.id}`,
    sent: `mail?id=${confirmationId(sent)}`,
    doubted: `mail?id=${confirmationId(doubted)}`,
    group: `work?group=${group}`,
  });
  await press('Replay all…');
  await sees('would be replayed');
  await shoot('full-dry-run');

  await system.smtp.stop();
  await system.placeOrder();
  await until(async () => !(await system.operator.get('/v1/status')).body.flowing);
  await tour('outage', { overview: '' });
  if (faults.length > 0) throw new Error(faults.join('\n'));
} finally {
  await system.stop();
  await own.stop();
}
