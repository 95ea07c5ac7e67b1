import { inspectBroker } from '../../broker/inspect.ts';
import { checkDatabase } from '../../db/check.ts';
import { Database } from '../../db/pool.ts';
import { messageOf } from '../../domain/cause.ts';
import { NOT_TLS, UNKNOWN_CA, WRONG_HOST } from '../../domain/tls.ts';
import { brokerSettings, databaseSettings, type Env } from '../../runtime/settings.ts';
import { type Advice, type Finding, fault, ok, unreachable, validSettings, WAITS_FOR_SETTINGS } from './finding.ts';

const postgresAdvice: Advice = [
  [/password|role .* does not exist/i, 'Check the user and password in DATABASE_URL, which must be percent-encoded.'],
  [/database .* does not exist/, 'Create the database, or correct its name in DATABASE_URL.'],
  [/read-only/, 'Point DATABASE_URL at the primary, not at a replica.'],
  [/permission denied/, 'Use the user that ran bookstore migrate, or grant this one its tables.'],
  [/ENOENT|EACCES/, 'Check the paths in DATABASE_URL.'],
  ...unreachable('DATABASE_URL'),
];

const brokerAdvice: Advice = [
  [
    /PRECONDITION.FAILED/,
    'It was declared with other arguments. Move its messages away and delete it; a service then declares it again.',
  ],
  [/alarm/, 'It takes no messages until it has more memory or disk. See rabbitmq-diagnostics alarms.'],
  [/access to/, 'Give the user the configure, write and read permissions on the vhost.'],
  [/ACCESS.REFUSED/, 'Check the user and password in AMQP_URL, which must be percent-encoded.'],
  [/ConnectionOpenOk|vhost/, 'Check that the vhost in AMQP_URL exists, and that the user has permissions on it.'],
  [WRONG_HOST, 'Use the host that the certificate names.'],
  [UNKNOWN_CA, "Add ?cacertfile=<the CA's file> to AMQP_URL."],
  [NOT_TLS, 'That port does not speak TLS. Use the TLS port, usually 5671.'],
  [/ENOENT|EACCES/, 'Check the paths in AMQP_URL.'],
  ...unreachable('AMQP_URL'),
];

export async function checkPostgres(env: Env): Promise<Finding[]> {
  const url = validSettings(databaseSettings, env)?.DATABASE_URL;
  if (!url) return WAITS_FOR_SETTINGS;
  const db = new Database(url, 'bookstore doctor');
  await checkDatabase(db);
  await db.close();
  const { cause } = db.health;
  return [cause ? fault(cause, postgresAdvice) : ok('logged in, writable, and the schema is up to date')];
}

export async function checkBroker(env: Env): Promise<Finding[]> {
  const urls = validSettings(brokerSettings, env)?.AMQP_URL;
  return urls ? Promise.all(urls.map(checkNode)) : WAITS_FOR_SETTINGS;
}

async function checkNode(url: string): Promise<Finding> {
  const { host } = new URL(url);
  try {
    const missing = await inspectBroker(url);
    const state = missing.length > 0 ? `a service will declare ${missing.join(', ')}` : 'the queues are as expected';
    return ok(`${host}: logged in; ${state}`);
  } catch (error) {
    return fault(`${host}: ${messageOf(error).trim()}`, brokerAdvice);
  }
}
