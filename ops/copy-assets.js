// tsc emits only code. This puts the files that the code reads beside it in dist/.
import { chmodSync, cpSync, rmSync } from 'node:fs';

const folders = ['migrations', 'mail/templates', 'cli/dev/inbox/page'];

for (const folder of folders) {
  rmSync(`dist/${folder}`, { recursive: true, force: true });
  cpSync(folder, `dist/${folder}`, { recursive: true });
}
const styles = 'services/operator-api/console/static';
cpSync(styles, `dist/services/operator-api/browser/${styles}`, { recursive: true });
chmodSync('dist/cli/main.js', 0o755);
