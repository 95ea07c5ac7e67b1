import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { readEnv } from '../../cli/env.ts';

function readWith(dotenv: string) {
  const [before, folder] = [process.cwd(), mkdtempSync(join(tmpdir(), 'bookstore-env-'))];
  onTestFinished(() => {
    vi.unstubAllEnvs();
    process.chdir(before);
    rmSync(folder, { recursive: true });
  });
  process.chdir(folder);
  writeFileSync('.env', dotenv);
  return readEnv();
}

test('.env is read as people write it', () => {
  const lines = [
    '\ufeffA_FROM=Çağrı Books <orders@shop.example>',
    '# a comment',
    'export A_COLOR=#1f6f5c',
    'A_FOOTER="Shop #1"',
    'A_PORT = 4000 # a comment',
    'A_NAME=Books at No.#1 Main Street',
    'A_LOGO=#1 $HOME',
    'A_KEY="one',
    'two"',
  ];
  expect(readWith(lines.join('\r\n'))).toMatchObject({
    A_FROM: 'Çağrı Books <orders@shop.example>',
    A_COLOR: '#1f6f5c',
    A_FOOTER: 'Shop #1',
    A_PORT: '4000',
    A_NAME: 'Books at No.#1 Main Street',
    A_LOGO: '#1 $HOME',
    A_KEY: 'one\ntwo',
  });
});

test('the environment wins, whichever of the two names a file', () => {
  for (const name of ['A', 'B_FILE', 'C']) vi.stubEnv(name, 'environment');
  const { A, B, C_FILE } = readWith('A=file\nB=file\nC_FILE=file\n');
  expect([A, B, C_FILE]).toEqual(['environment', undefined, undefined]);
});
