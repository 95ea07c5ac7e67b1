import { readFileSync } from 'node:fs';

/** The code that a page of the manual shows in one language, block by block. */
export function codeBlocks(page, language) {
  const blocks = readFileSync(page, 'utf8').matchAll(/^```(\w+)\n(.*?)^```$/gms);
  return [...blocks].filter((block) => block[1] === language).map((block) => block[2]);
}
