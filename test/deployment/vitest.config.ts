import { defineConfig } from 'vitest/config';
import ordinary from '../../vitest.config.ts';

// These need programs that `.ci/install-servers` installs, and root, without which Postfix does not run.
export default defineConfig({
  test: {
    ...ordinary.test,
    projects: undefined,
    include: ['test/deployment/*.test.ts'],
    globalSetup: 'test/support/global-setup.ts',
  },
});
