import { fileURLToPath } from 'node:url';
import { readMigrationFiles } from 'drizzle-orm/migrator';
import { drizzle } from 'drizzle-orm/node-postgres';
import { migrate as applyMigrations } from 'drizzle-orm/node-postgres/migrator';
import pg from 'pg';
import { connectionTo } from './connection.ts';
import { classifyError, driverError } from './errors.ts';
import { refuseSharedSessions } from './pooler.ts';
import { vacuumSettings } from './schema.ts';

const config = { migrationsFolder: fileURLToPath(new URL('../migrations', import.meta.url)) };

/** The time stamp of the newest migration that this version needs. */
export const latestMigration: number = Math.max(...readMigrationFiles(config).map((file) => file.folderMillis));

export async function migrate(url: string): Promise<void> {
  try {
    await connectAndMigrate(url);
  } catch (error) {
    throw new Error(`Cannot migrate the database at DATABASE_URL: ${classifyError(driverError(error)).message}`);
  }
}

async function connectAndMigrate(url: string): Promise<void> {
  const client = new pg.Client(connectionTo(url));
  client.on('error', () => {});
  try {
    await client.connect();
    await refuseSharedSessions(client, connectionTo(url));
    // Drizzle's migrator takes no lock. This one ends with the session.
    await client.query(`select pg_advisory_lock(hashtext('bookstore migrate'))`);
    await applyMigrations(drizzle(client), config);
    await client.query(vacuumSettings);
  } finally {
    await client.end();
  }
}
