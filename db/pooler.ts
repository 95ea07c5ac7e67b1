import pg from 'pg';

export const SHARED_SESSIONS =
  'a pooler such as PgBouncer in transaction mode shares its sessions, and this service needs its own for session ' +
  'settings, prepared statements and the migration lock: use pool_mode = session, or connect to Postgres directly';

const ROUNDS = 5;

/** Throws if the client's session is not its own. It sets nothing, since that would reach the pooler's other clients. */
export async function refuseSharedSessions(client: pg.ClientBase, config: pg.ClientConfig): Promise<void> {
  const own = await backendOf(client);
  // Postgres tells a client its process id at login. A pooler makes one up.
  if (own === (client as unknown as { processID: number }).processID) return;

  // With shared sessions, two clients that take turns meet on one backend, or move between backends.
  const other = new pg.Client(config).on('error', () => {});
  try {
    await other.connect();
    const others = await backendOf(other);
    for (let round = 0; round < ROUNDS; round++) {
      // Twice in a row, or a pooler that deals out two backends in turn would keep step with us.
      const stayed = (await backendOf(client)) === own && (await backendOf(client)) === own;
      const kept = stayed && (await backendOf(other)) === others;
      if (!kept || own === others) throw new Error(SHARED_SESSIONS);
    }
  } finally {
    await other.end();
  }
}

async function backendOf(client: pg.ClientBase): Promise<number> {
  return (await client.query('select pg_backend_pid() as pid')).rows[0].pid;
}
