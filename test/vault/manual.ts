import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { PROJECT_ROOT } from '../support/process.js';

/** The first block of code under a heading of the vaults' page, or of their format's. */
export function blockUnder(heading: string): string {
  const page = ['docs/vaults.md', 'docs/formats/vault.md']
    .map((file) => readFileSync(join(PROJECT_ROOT, file), 'utf8'))
    .join('\n');
  return /```\w+\n(.*?)```/s.exec(page.split(`# ${heading}\n`)[1])[1];
}
