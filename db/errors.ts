import { DrizzleQueryError } from 'drizzle-orm';
import pg from 'pg';
import { messageOf } from '../domain/cause.ts';
import { withTlsAdvice } from './connection.ts';

/** Postgres is away or overloaded, or its answer was lost: the write may or may not have happened. */
export class DatabaseUnavailable extends Error {}

/** Postgres will never take this statement's data, and nothing was written. */
export class DataRefused extends Error {}

// Connection, read-only, login, no such database, rollback, resources, lock timeout, shutdown or timeout, I/O.
const passingStates = /^(08|25|28|3D|40|53|55|57|58)/;
const dataStates = /^(21|22|23|54)/;

/** The driver's own error. Drizzle's wrapper quotes the query's parameters, which are customers' data. */
export function driverError(error: unknown): unknown {
  return error instanceof DrizzleQueryError ? error.cause : error;
}

export function isDeadlock(error: unknown): boolean {
  return error instanceof pg.DatabaseError && error.code === '40P01';
}

/** Sorts a driver's error into what callers can act on. The result quotes no data. */
export function classifyError(error: unknown): Error {
  if (!(error instanceof pg.DatabaseError)) return new DatabaseUnavailable(withTlsAdvice(messageOf(error)));
  const state = error.code ?? '';
  if (passingStates.test(state)) return new DatabaseUnavailable(withTlsAdvice(error.message));
  if (dataStates.test(state)) return new DataRefused(`Postgres refused the data (SQLSTATE ${state})`);
  return new Error(`${error.message} (SQLSTATE ${state})`);
}
