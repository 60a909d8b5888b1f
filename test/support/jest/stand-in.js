import { randomUUID } from 'node:crypto';
import { join, relative } from 'node:path';
import { pathToFileURL } from 'node:url';

/** Turns a source file, or a bundled library, into a module that hands on the built one's exports. */
export default {
  async processAsync(_source, path, { config: { rootDir } }) {
    const built = path.endsWith('.ts')
      ? join(rootDir, 'dist', relative(rootDir, path).replace(/\.ts$/, '.js'))
      : path;
    const { href } = pathToFileURL(built);
    const names = Object.keys(await import(href));
    const lines = names.map(
      (name, n) => `const _${n} = built['${name}']; export { _${n} as ${name} };`,
    );
    return { code: `const built = await importOutside(${JSON.stringify(href)});${lines.join('')}` };
  },
  // Never from the cache, since a build may have changed the exports.
  getCacheKey: () => randomUUID().replaceAll('-', ''),
};
