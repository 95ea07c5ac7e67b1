import { DrizzleQueryError } from 'drizzle-orm';
import { drizzle, type NodePgDatabase } from 'drizzle-orm/node-postgres';
import pg from 'pg';
import type { Health } from '../domain/health.ts';
import { connectionTo } from './connection.ts';
import { classifyError, DatabaseUnavailable, isDeadlock } from './errors.ts';
import { refuseSharedSessions } from './pooler.ts';

export type Orm = NodePgDatabase & { $client: pg.PoolClient };
type Work<Result> = (orm: Orm) => PromiseLike<Result>;
export type Statement = { name: string; text: string };

const DEADLOCK_RETRIES = 3;

// A commit must be on disk before anyone is told, whatever the server's default. Stronger settings are kept.
const durableSession = `
  select set_config('synchronous_commit', 'on', false) where current_setting('synchronous_commit') = 'off';
  set default_transaction_isolation = 'read committed';
  set idle_in_transaction_session_timeout = '10s';
  set timezone = 'UTC'; set datestyle = 'ISO'; set jit = off;`;

// The hot tables swing between empty and huge faster than their statistics, so a cached plan must go by index.
const indexPlans = `
  set plan_cache_mode = force_generic_plan;
  set enable_seqscan = off; set enable_bitmapscan = off; set enable_hashjoin = off; set enable_mergejoin = off;`;

/** The connections to Postgres. Only the operations in this folder run anything on them. */
export class Database {
  /** While this is down, operations fail at once instead of queueing. `checkDatabase` keeps it current. */
  health: Health = { up: false, cause: 'not connected yet' };
  /** When a check last failed, on the clock of `performance.now()`. */
  troubledAt = 0;
  readonly hotPool: pg.Pool;
  readonly #generalPool: pg.Pool;
  readonly #orms = new Map<pg.PoolClient, Orm>();

  constructor(url: string, applicationName: string) {
    this.hotPool = this.#createPool(url, applicationName, 8_000, indexPlans);
    this.#generalPool = this.#createPool(url, applicationName, 20_000, '');
  }

  /** For work that looks rows up by their keys: its statements are planned once, and always by index. */
  hot<Result>(work: Work<Result>): Promise<Result> {
    return this.#use(this.hotPool, work);
  }

  hotTransaction<Result>(work: Work<Result>): Promise<Result> {
    return this.hot((orm) => inTransaction(orm, work));
  }

  prepared<Row extends pg.QueryResultRow>(statement: Statement, values: unknown[]): Promise<Row[]> {
    return this.hot((orm) => runPrepared<Row>(orm, statement, values));
  }

  query<Result>(work: Work<Result>): Promise<Result> {
    return this.#use(this.#generalPool, work);
  }

  transaction<Result>(work: Work<Result>): Promise<Result> {
    return this.query((orm) => inTransaction(orm, work));
  }

  /** Fails whatever is in flight, so that nobody waits on a connection that has gone silent. */
  async dropConnections(): Promise<void> {
    await Promise.all([...this.#orms.keys()].map(destroy));
  }

  async close(): Promise<void> {
    await Promise.all([this.hotPool.end(), this.#generalPool.end()]);
  }

  #createPool(url: string, applicationName: string, timeoutMs: number, plans: string): pg.Pool {
    const pool: pg.Pool = new pg.Pool({
      ...connectionTo(url),
      application_name: applicationName,
      max: 6,
      idleTimeoutMillis: 60_000,
      // The server gives up first; the client's limit is for a connection that has gone silent.
      query_timeout: timeoutMs + 2_000,
      keepAlive: true,
      onConnect: async (client) => {
        // Errors reach whoever uses the client next; without a listener they would end the process.
        client.on('error', () => {});
        if (!this.health.up) await refuseSharedSessions(client, pool.options);
        await client.query(`${durableSession} ${plans} set statement_timeout = ${timeoutMs}`);
      },
    });
    pool.on('error', () => {});
    pool.on('connect', (client) => this.#orms.set(client, drizzle(client, { casing: 'snake_case' })));
    pool.on('remove', (client) => this.#orms.delete(client));
    return pool;
  }

  async #use<Result>(pool: pg.Pool, work: Work<Result>): Promise<Result> {
    for (let retry = 0; ; retry++) {
      if (!this.health.up) throw new DatabaseUnavailable(this.health.cause);
      const client = await pool.connect().catch((error: unknown) => Promise.reject(classifyError(error)));
      try {
        const result = await work(this.#orms.get(client) as Orm);
        client.release();
        return result;
      } catch (error) {
        client.release(breaksConnection(error));
        if (!(error instanceof DrizzleQueryError)) throw error;
        if (!isDeadlock(error.cause) || retry === DEADLOCK_RETRIES) throw classifyError(error.cause);
      }
    }
  }
}

/** Runs a prepared statement on a client that is already checked out. It fails the way drizzle's queries do. */
export async function runPrepared<Row extends pg.QueryResultRow>(
  orm: Orm,
  { name, text }: Statement,
  values: unknown[],
): Promise<Row[]> {
  try {
    return (await orm.$client.query<Row>({ name, text, values })).rows;
  } catch (error) {
    throw new DrizzleQueryError(name, [], error as Error);
  }
}

// Not drizzle's: that never releases a client whose BEGIN failed, and reports a lost COMMIT as a failed ROLLBACK.
async function inTransaction<Result>(orm: Orm, work: Work<Result>): Promise<Result> {
  await orm.execute('begin');
  try {
    const result = await work(orm);
    await orm.execute('commit');
    return result;
  } catch (error) {
    if (!breaksConnection(error)) await orm.execute('rollback');
    throw error;
  }
}

function breaksConnection(error: unknown): boolean {
  return error instanceof DrizzleQueryError && classifyError(error.cause) instanceof DatabaseUnavailable;
}

// Until its socket has closed, the pool would still hand the client out.
async function destroy(client: pg.PoolClient): Promise<void> {
  const { stream } = (client as unknown as pg.Client).connection;
  if (!stream.destroyed) await new Promise((resolve) => stream.once('close', resolve).destroy());
}
