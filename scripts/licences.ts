import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import type { Metafile } from 'esbuild';

interface Package {
  name: string;
  version: string;
  license?: string;
}

/**
 * The licences of bundled libraries require that their notices travel with them.
 * @param from The folder that the paths of `inputs` start at.
 */
export function writeLicences(file: string, { inputs }: Metafile, from: string): void {
  const folders = Object.keys(inputs).flatMap(
    (input) => /^[^:]*node_modules\/(@[^/]+\/)?[^/]+/.exec(input)?.[0] ?? [],
  );
  const notices = [...new Set(folders)].map((folder) => noticeOf(resolve(from, folder)));
  writeFileSync(file, notices.sort().join('\n\n'));
}

function noticeOf(folder: string): string {
  const read = (name: string) => readFileSync(join(folder, name), 'utf8');
  const { name, version, license = '' } = JSON.parse(read('package.json')) as Package;
  const texts = readdirSync(folder).filter((file) => /^(licen[cs]e|notice)/i.test(file));
  return [`${name} ${version} ${license}`, ...texts.map(read)].join('\n\n');
}
