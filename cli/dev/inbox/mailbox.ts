import { mkdirSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { simpleParser } from 'mailparser';
import { writeWhole } from '../files.ts';

const LISTED = 200;

export interface Summary {
  id: number;
  to: string;
  subject: string;
  receivedAt: string;
}

/** The mail that arrived, kept as `<id>.eml` with its summary in `<id>.json`. */
export class Mailbox {
  /** Newest first. */
  readonly latest: Summary[];
  readonly #dir: string;

  constructor(dir: string) {
    this.#dir = dir;
    mkdirSync(dir, { recursive: true });
    this.latest = readdirSync(dir)
      .filter((name) => /^\d+\.json$/.test(name))
      .sort((a, b) => Number.parseInt(b, 10) - Number.parseInt(a, 10))
      .slice(0, LISTED)
      .map((name) => JSON.parse(readFileSync(join(dir, name), 'utf8')));
  }

  /** Ids count up from 1. */
  get total(): number {
    return this.latest[0]?.id ?? 0;
  }

  async add(raw: Buffer, to: string): Promise<number> {
    const { subject = '' } = await simpleParser(raw, { skipHtmlToText: true, skipTextToHtml: true });
    const summary = { id: this.total + 1, to, subject, receivedAt: new Date().toISOString() };
    writeWhole(join(this.#dir, `${summary.id}.eml`), raw);
    writeWhole(join(this.#dir, `${summary.id}.json`), JSON.stringify(summary));
    this.latest.unshift(summary);
    this.latest.splice(LISTED);
    return summary.id;
  }

  raw(id: number): Buffer | undefined {
    const known = Number.isInteger(id) && id >= 1 && id <= this.total;
    return known ? readFileSync(join(this.#dir, `${id}.eml`)) : undefined;
  }
}
