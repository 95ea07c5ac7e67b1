import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { Command } from 'commander';
import { format, progress, RESULTS } from './parts/report.ts';
import type { Standing } from './race/tables.ts';

const { from, to } = new Command('npm run bench:chart --')
  .description("Draws the race's results.")
  .option('--from <json>', 'results of npm run bench', join(RESULTS, 'race.json'))
  .option('--to <svg>', 'the chart', 'docs/race.svg')
  .parse()
  .opts<{ from: string; to: string }>();

const WIDTH = 800;
const TOP = 44;
const ROW = 34;
const BAR_LEFT = 205;
const BAR_WIDTH = 310;
const DUPLICATES_RIGHT = 680;
const UNSENT_RIGHT = 780;

const rateOf = ({ throughput }: Standing): number => throughput?.ordersPerSecond ?? 0;
const results: { standings: Standing[] } = JSON.parse(readFileSync(from, 'utf8'));
const standings = results.standings.toSorted((a, b) => rateOf(b) - rateOf(a));
if (!standings.every(rateOf)) throw new Error(`${from} has no throughput figures. Run npm run bench first.`);
const best = Math.max(...standings.map(rateOf));

function text(x: number, y: number, anchor: 'start' | 'end', content: string): string {
  return `<text x="${x}" y="${y}" text-anchor="${anchor}">${content}</text>`;
}

function row(standing: Standing, index: number): string {
  const { name, label, damage } = standing;
  const y = TOP + ROW * (index + 1);
  const length = Math.round((BAR_WIDTH * rateOf(standing)) / best);
  return [
    `<g font-weight="${name === 'ours' ? 700 : 400}">`,
    text(BAR_LEFT - 10, y, 'end', label),
    `<rect x="${BAR_LEFT}" y="${y - 16}" width="${length}" height="22" fill="${name === 'ours' ? '#0b6bcb' : '#9aa5b1'}"/>`,
    text(BAR_LEFT + length + 8, y, 'start', format(rateOf(standing))),
    text(DUPLICATES_RIGHT, y, 'end', format(damage?.duplicates)),
    text(UNSENT_RIGHT, y, 'end', format(damage?.unsentAndUnlisted ?? damage?.unsent)),
    '</g>',
  ].join('');
}

const height = TOP + ROW * standings.length + 24;
const damageHeadings = [
  text(UNSENT_RIGHT, TOP - 20, 'end', 'Mails after five kills of the worker'),
  text(DUPLICATES_RIGHT, TOP, 'end', 'duplicates'),
  text(UNSENT_RIGHT, TOP, 'end', 'stranded'),
];
const svg = [
  `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 ${WIDTH} ${height}" width="${WIDTH}" role="img" font-family="Helvetica, Arial, sans-serif" font-size="14" fill="#1f2933">`,
  '<title>Orders a second for each contender</title>',
  `<rect width="${WIDTH}" height="${height}" fill="#fff"/>`,
  text(BAR_LEFT, TOP, 'start', 'Orders a second, from request to mail'),
  ...(standings.some(({ damage }) => damage) ? damageHeadings : []),
  ...standings.map(row),
  '</svg>\n',
];
mkdirSync(dirname(to), { recursive: true });
writeFileSync(to, svg.join('\n'));
progress(`Drew ${to}`);
