import { type Logger, pino } from 'pino';

export type Log = Logger;

let lines = '';

function flush(): void {
  if (lines) process.stdout.write(lines);
  lines = '';
}

process.on('exit', flush);
// Ctrl-C also ends whatever the log is piped to. That must not cut a shutdown short.
process.stdout.on('error', () => {});

// One write for all lines of a turn of the event loop.
const destination = {
  write(line: string): void {
    if (!lines) setImmediate(flush);
    lines += line;
  },
};

export function createLog(service: string, level: string): Log {
  return pino(
    {
      level,
      base: { service, pid: process.pid },
      timestamp: pino.stdTimeFunctions.isoTime,
      formatters: { level: (label) => ({ level: label }) },
      // An error's other properties may hold a query's parameters or an address.
      serializers: { err: (error: Error) => ({ message: error.message, stack: error.stack }) },
    },
    destination,
  );
}
