const { existsSync } = require('node:fs');
const { join, sep } = require('node:path');

/** Our `.js` imports name TypeScript files, and our libraries are the bundled ones that users get. */
module.exports = (request, options) => {
  const { basedir, defaultResolver } = options;
  if (basedir.includes(`${sep}node_modules`)) return defaultResolver(request, options);
  if (request.startsWith('.')) {
    const source = join(basedir, request.replace(/\.js$/, '.ts'));
    return defaultResolver(existsSync(source) ? source : request, options);
  }
  if (request === 'better-sqlite3') return join(module.path, 'sqlite.js');
  const bundled = join(module.path, '../../../dist/node_modules', request, 'index.js');
  return existsSync(bundled) ? bundled : defaultResolver(request, options);
};
