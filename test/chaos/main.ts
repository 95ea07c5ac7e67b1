import { randomInt } from 'node:crypto';
import { Option, program } from 'commander';
import { modes, type Options, runChaos } from './run.ts';

const options = program
  .name('npm run chaos --')
  .description('Strikes faults at a system under load, then checks that every customer got one mail or is listed.')
  .addOption(new Option('--mode <mode>', 'which faults').choices(Object.keys(modes)).default('all'))
  .option('--seed <seed>', 'repeats a schedule of faults', String(randomInt(1e9)))
  .option('--orders <count>', 'at least this many orders', Number, 100_000)
  .option('--faults <count>', 'this many faults', Number, 200)
  .option('--per-second <rate>', 'orders a second', Number, 400)
  .parse()
  .opts<Options>();

process.on('SIGINT', () => process.exit(130));
console.log(`seed ${options.seed}, mode ${options.mode}`);
const report = (line: string) => console.log(`${process.uptime().toFixed(0).padStart(5)} s  ${line}`);
const { figures, violations, tally } = await runChaos(options, report);

console.table(Object.fromEntries(tally));
console.table({
  ...figures,
  ...Object.fromEntries(Object.entries(violations).map(([name, found]) => [name, found.length])),
});
const broken = Object.entries(violations).filter(([, found]) => found.length > 0);
for (const [name, found] of broken) console.log(`${name}:\n${found.slice(0, 10).join('\n')}`);
report(`seed ${options.seed}: ${broken.length > 0 ? 'FAILED' : 'passed'}`);
process.exit(broken.length > 0 ? 1 : 0);
