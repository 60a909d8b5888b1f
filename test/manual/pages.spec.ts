import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, it } from '@jest/globals';
import { REFERENCE, renderReference } from '../../scripts/reference.js';
import { createProgram } from '../../src/cli/program.js';
import { PROJECT_ROOT } from '../support/process.js';

const filesIn = (folder: string, pattern: RegExp) =>
  readdirSync(join(PROJECT_ROOT, folder), { recursive: true, encoding: 'utf8' })
    .filter((name) => pattern.test(name))
    .map((name) => join(folder, name));
const read = (file: string) => readFileSync(join(PROJECT_ROOT, file), 'utf8');
const found = (file: string, pattern: RegExp) =>
  [...read(file).matchAll(pattern)].map(([, match]) => match);

const PAGES = ['README.md', 'CHANGELOG.md', ...filesIn('docs', /\.md$/)];

function leadsSomewhere(file: string, anchor?: string): boolean {
  if (!existsSync(join(PROJECT_ROOT, file))) return false;
  const anchorOf = (heading: string) =>
    heading
      .toLowerCase()
      .replace(/[^\w -]/g, '')
      .replaceAll(' ', '-');
  return (
    !anchor ||
    found(file, /^#+ (.*)/gm)
      .map(anchorOf)
      .includes(anchor)
  );
}

/** The words and flags of a command line that the program does not know. */
function unknownIn(line: string): string[] {
  const words = line.split(/\s+/);
  const chain = [createProgram()];
  while (chain.at(-1).commands.length > 0 && /^[a-z]/.test(words[0] ?? '')) {
    const name = words.shift();
    const command = chain.at(-1).commands.find((one) => one.name() === name);
    if (!command) return [name];
    chain.push(command);
  }
  const flags = chain.flatMap(({ options }) => options.map(({ long }) => long));
  return words.filter((word) => /^--\w/.test(word) && !flags.includes(word.split('=')[0]));
}

it('has the reference that "npm run docs" writes', () => {
  expect(readFileSync(REFERENCE, 'utf8')).toBe(renderReference());
});

it('links only to pages and headings that exist', () => {
  const dead = PAGES.flatMap((page) =>
    found(page, /\]\((?!https?:)([^)\s]+)\)/g)
      .filter((link) => {
        const [path, anchor] = link.split('#');
        return !leadsSomewhere(path ? join(dirname(page), path) : page, anchor);
      })
      .map((link) => `${page}: ${link}`),
  );
  expect(dead).toEqual([]);
});

it('has each page that the source names', () => {
  const named = filesIn('src', /\.tsx?$/).flatMap((file) => found(file, /(docs\/[\w/-]+\.md)/g));
  expect(named).toContain('docs/vaults.md');
  expect(named.filter((page) => !leadsSomewhere(page))).toEqual([]);
});

it('shows only commands and flags that exist', () => {
  const lines = PAGES.flatMap((page) =>
    found(page, /(```sh\n.*?```|`[^`\n]+`)/gs)
      .flatMap(
        (code) => code.replaceAll('\\\n', '').match(/(?<=(^ *|[`(])relay-ops )[^`\n|#)]+/gm) ?? [],
      )
      .map((line) => ({ page, line, unknown: unknownIn(line) })),
  );
  expect(lines.length).toBeGreaterThan(50);
  expect(lines.filter(({ unknown }) => unknown.length > 0)).toEqual([]);
});
