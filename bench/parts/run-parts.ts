import { printTable, progress, type Row, saveResults } from './report.ts';
import { type Stores, versionsOf, withStores } from './stores.ts';

export type Parts = Record<string, { title: string; measure: (stores: Stores) => Promise<Row[]> }>;

/** Measures the parts that the flags name, prints a table for each, and saves them all. */
export function runParts(benchmark: string, parts: Parts, flags: { parts: string[] }): Promise<void> {
  return withStores(async (stores) => {
    const results: Record<string, Row[]> = {};
    for (const [name, { title, measure }] of Object.entries(parts)) {
      if (!flags.parts.includes(name)) continue;
      progress(`\nMeasuring: ${name}`);
      results[name] = await measure(stores);
      printTable(title, results[name]);
    }
    saveResults(benchmark, { flags, versions: versionsOf(stores), results });
  });
}
