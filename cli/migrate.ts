import { migrate as applyMigrations } from '../db/migrate.ts';
import { databaseSettings, readSettings } from '../runtime/settings.ts';
import { readEnv } from './env.ts';

export async function migrate(): Promise<void> {
  const { DATABASE_URL } = readSettings(databaseSettings, readEnv());
  await applyMigrations(DATABASE_URL);
  console.log('The database is up to date.');
}
