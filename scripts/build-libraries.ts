import { cpSync, mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { build, type Plugin } from 'esbuild';
import { packagePath } from '../src/engine/package-info.js';
import { writeLicences } from './licences.js';

// Bundles the `devDependencies` that the built program imports into `dist/node_modules`, where
// Node looks first. Loading them file by file took most of the start of each process and thread.

const root = packagePath();
const outdir = packagePath('dist/node_modules');
const { devDependencies } = JSON.parse(readFileSync(packagePath('package.json'), 'utf8')) as {
  devDependencies: Record<string, string>;
};

/** What Nest would use if it were installed. */
const ABSENT = [
  '@fastify/static',
  '@mikro-orm/core',
  '@nestjs/axios',
  '@nestjs/microservices',
  '@nestjs/mongoose',
  '@nestjs/sequelize',
  '@nestjs/websockets',
  'class-transformer/storage',
];

/** These packages find their files by path, so the files that we use are copied as they are. */
const COPIED = {
  'pdfjs-dist': [
    'cmaps',
    'iccs',
    'legacy/build/pdf.mjs',
    'legacy/build/pdf.worker.mjs',
    'standard_fonts',
    'wasm',
  ],
  'swagger-ui-dist': [
    'absolute-path.js',
    'favicon-16x16.png',
    'favicon-32x32.png',
    'NOTICE',
    'swagger-ui.css',
    'swagger-ui-bundle.js',
    'swagger-ui-bundle.js.LICENSE.txt',
    'swagger-ui-standalone-preset.js',
    'swagger-ui-standalone-preset.js.LICENSE.txt',
  ],
};

/** Splitting does not keep the order of side effects, and decorators need the first of these. */
const BANNER = `import 'reflect-metadata';
import { createRequire as makeRequire } from 'node:module';
const require = makeRequire(import.meta.url);`;

const packageOf = (specifier: string) => /^(@[^/]+\/)?[^/]+/.exec(specifier)?.[0] ?? specifier;
const subpathOf = (specifier: string) => `.${specifier.slice(packageOf(specifier).length)}`;

async function importedLibraries(): Promise<string[]> {
  const { metafile } = await build({
    absWorkingDir: root,
    entryPoints: ['dist/src/**/*.js', 'dist/migrations/*.js'],
    outdir,
    write: false,
    format: 'esm',
    metafile: true,
  });
  const paths = Object.values(metafile.outputs).flatMap(({ imports }) =>
    imports.map(({ path }) => path),
  );
  return [...new Set(paths)].filter(
    (path) => packageOf(path) in devDependencies && !(packageOf(path) in COPIED),
  );
}

/**
 * Puts a module in front of each entry that exports by name what Node finds in it. Left to itself,
 * esbuild gives a CommonJS entry only a default export, also one that a library loads by `import()`.
 */
const namedExports: Plugin = {
  name: 'named-exports',
  setup(bundler) {
    bundler.onResolve({ filter: /./ }, async ({ path, kind, resolveDir }) => {
      if (kind !== 'entry-point' && kind !== 'dynamic-import') return undefined;
      const found = await bundler.resolve(path, { kind: 'import-statement', resolveDir });
      if (found.external || found.errors.length > 0) return undefined;
      // The extension makes esbuild read `default` as Node does.
      return { namespace: 'exports', path: `${found.path}.mjs`, pluginData: found.path };
    });
    bundler.onLoad({ filter: /./, namespace: 'exports' }, async ({ pluginData }) => {
      const file = pluginData as string;
      const names = Object.keys((await import(pathToFileURL(file).href)) as object);
      const quoted = names.map((name) => JSON.stringify(name)).join();
      return { contents: `export { ${quoted} } from ${JSON.stringify(file)};`, resolveDir: root };
    });
  },
};

/** Nest makes a `require` of its own in a few files, which would hide from esbuild what they load. */
const visibleRequires: Plugin = {
  name: 'visible-requires',
  setup(bundler) {
    bundler.onLoad({ filter: /@nestjs[\\/](mapped-types|typeorm)[\\/].*\.js$/ }, ({ path }) => ({
      contents: readFileSync(path, 'utf8').replace(
        'const require = createRequire(import.meta.url);',
        '',
      ),
    }));
  },
};

/** Half of zod is its messages in other languages, which every thread would load. */
const englishOnly: Plugin = {
  name: 'english-only',
  setup(bundler) {
    bundler.onLoad({ filter: /zod[\\/]v4[\\/]locales[\\/]index\.js$/ }, () => ({
      contents: "export { default as en } from './en.js';",
    }));
  },
};

function writePackages(specifiers: string[]): void {
  const write = (name: string, fields: object) => {
    mkdirSync(join(outdir, name), { recursive: true });
    writeFileSync(
      join(outdir, name, 'package.json'),
      JSON.stringify({ type: 'module', ...fields }),
    );
  };
  write('.shared', {});
  for (const name of new Set(specifiers.map(packageOf))) {
    const subpaths = specifiers.filter((specifier) => packageOf(specifier) === name).map(subpathOf);
    const exports = Object.fromEntries(subpaths.map((subpath) => [subpath, `${subpath}/index.js`]));
    write(name, { name, version: devDependencies[name], exports });
  }
}

function copyPackages(): void {
  for (const [name, files] of Object.entries(COPIED)) {
    for (const file of ['package.json', 'LICENSE', ...files])
      cpSync(packagePath('node_modules', name, file), join(outdir, name, file), {
        recursive: true,
      });
  }
}

const specifiers = await importedLibraries();
rmSync(outdir, { recursive: true, force: true });
const { metafile } = await build({
  absWorkingDir: root,
  entryPoints: specifiers.map((specifier) => ({ in: specifier, out: `${specifier}/index` })),
  outdir,
  chunkNames: '.shared/[hash]',
  bundle: true,
  splitting: true,
  platform: 'node',
  format: 'esm',
  target: 'node20',
  // Without the condition `module`, so that each library's files are those that Node would load.
  conditions: [],
  // Nest and TypeORM tell classes apart by name.
  keepNames: true,
  minifyWhitespace: true,
  legalComments: 'none',
  external: ['better-sqlite3', 'reflect-metadata', ...ABSENT],
  alias: { '@noble/ciphers/chacha.js': './scripts/openssl-chacha.ts' },
  banner: { js: BANNER },
  plugins: [namedExports, visibleRequires, englishOnly],
  metafile: true,
});
writePackages(specifiers);
copyPackages();
writeLicences(packagePath('dist/licenses.txt'), metafile, root);
