import { mkdirSync, writeFileSync } from 'node:fs';
import { cpus, totalmem } from 'node:os';
import { join, relative } from 'node:path';
import { fileURLToPath } from 'node:url';

export const RESULTS = fileURLToPath(new URL('../results', import.meta.url));

export type Row = Record<string, string | number | undefined>;

export function percentile(values: number[], percent: number): number {
  return values.toSorted((a, b) => a - b)[Math.ceil((values.length * percent) / 100) - 1] ?? Number.NaN;
}

export function median(values: number[]): number {
  return percentile(values, 50);
}

/** Each field's median over the rounds. */
export function medians<Figures extends Record<string, number>>(rounds: Figures[]): Figures {
  const fields = Object.keys(rounds[0] ?? {});
  return Object.fromEntries(
    fields.map((field) => [field, median(rounds.map((round) => round[field] ?? Number.NaN))]),
  ) as Figures;
}

export function format(value: Row[string]): string {
  if (typeof value !== 'number') return value ?? '';
  const decimals = value < 10 ? 2 : value < 100 ? 1 : 0;
  return value.toLocaleString('en', { maximumFractionDigits: decimals });
}

/** Prints a Markdown table whose columns are the rows' keys. */
export function printTable(title: string, rows: Row[]): void {
  const columns = [...new Set(rows.flatMap((row) => Object.keys(row)))];
  const body = rows.map((row) => columns.map((column) => format(row[column])));
  const widths = columns.map((column, index) =>
    Math.max(column.length, ...body.map((line) => line[index]?.length ?? 0)),
  );
  const lines = [columns, widths.map((width) => '-'.repeat(width)), ...body].map((cells) =>
    cells.map((cell, index) => (index === 0 ? cell.padEnd(widths[0] ?? 0) : cell.padStart(widths[index] ?? 0))),
  );
  console.log(`\n${title}\n\n${lines.map((cells) => `| ${cells.join(' | ')} |`).join('\n')}`);
}

/** Progress goes to stderr, so that stdout holds the tables alone. */
export function progress(message: string): void {
  console.error(message);
}

export function saveResults(name: string, results: object): void {
  const machine = { cpu: cpus()[0]?.model, cores: cpus().length, memoryGiB: Math.round(totalmem() / 2 ** 30) };
  const file = join(RESULTS, `${name}.json`);
  mkdirSync(RESULTS, { recursive: true });
  writeFileSync(file, `${JSON.stringify({ measuredAt: new Date(), machine, ...results }, null, 2)}\n`);
  progress(`\nSaved to ${relative('.', file)}`);
}
