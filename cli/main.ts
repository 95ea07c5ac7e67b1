#!/usr/bin/env node
import { program } from 'commander';
import { addOperatorCommands } from './client/commands.ts';
import { boundHeap } from './heap.ts';

// Each command is loaded when it runs, so that none pays for the others' libraries.
program
  .name('bookstore')
  .description('Mails each customer once, or lists the mail for an operator with the reason.')
  .showHelpAfterError('Run "bookstore --help" for the commands.');

program.commandsGroup('Run:');
program
  .command('dev')
  .description('run everything on this machine, with private servers and a local inbox')
  .action(async () => (await import('./dev.ts')).dev());
program
  .command('migrate')
  .description('bring the database schema up to date')
  .action(async () => (await import('./migrate.ts')).migrate());
program
  .command('doctor')
  .description('check the settings, Postgres, RabbitMQ and the mail server, and say what to change')
  .option('--to <address>', 'also send a sample mail to this address')
  .action(async (options) => (await import('./doctor.ts')).doctor(options));
program
  .command('api')
  .description('run the order API')
  .hook('preAction', boundHeap)
  .action(async () => (await import('./api.ts')).api());
program
  .command('worker')
  .description('run a worker, which sends the mail')
  .hook('preAction', boundHeap)
  .action(async () => (await import('./worker.ts')).worker());
program
  .command('operator')
  .description('run the operator API and the web console')
  .hook('preAction', boundHeap)
  .action(async () => (await import('./operator.ts')).operator());
program
  .command('serve')
  .description('run api, operator and worker together, on three ports from PORT up')
  .hook('preAction', boundHeap)
  .action(async () => (await import('./serve.ts')).serve());

addOperatorCommands(program);

program.commandsGroup('Edit templates:');
program
  .command('preview')
  .description('write the mail for an event, or for each example, to files')
  .argument('[event.json]', 'an event, or the body of an order')
  .option('--out <folder>', 'where the files go', 'preview')
  .action(async (file, options) => (await import('./preview.ts')).preview(file, options));

try {
  await program.parseAsync();
} catch (error) {
  console.error((error as Error).message);
  process.exit(1);
}
