import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { build } from 'esbuild';
import { packagePath } from '../src/engine/package-info.js';

const source = packagePath('src/console/web');
const outdir = packagePath('dist/console');

const { metafile } = await build({
  absWorkingDir: source,
  entryPoints: ['main.tsx', 'index.html', 'icon.svg'],
  loader: { '.html': 'copy', '.svg': 'copy' },
  outdir,
  bundle: true,
  minify: true,
  format: 'esm',
  target: 'es2023',
  metafile: true,
});

// The licences of the bundled libraries require that their notices travel with them.
const libraries = new Set(
  Object.keys(metafile.inputs).flatMap((input) => /^.*node_modules\/[^/]+/.exec(input) ?? []),
);
const notices = [...libraries].map((library) => {
  const folder = join(source, library);
  const licence = readdirSync(folder).find((file) => /^license/i.test(file)) ?? 'LICENSE';
  return `${basename(folder)}\n\n${readFileSync(join(folder, licence), 'utf8')}`;
});
writeFileSync(join(outdir, 'licenses.txt'), notices.join('\n\n'));
