import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from '@jest/globals';
import semver from 'semver';
import { PROJECT_ROOT } from '../support/process.js';

const read = (path: string) => readFileSync(join(PROJECT_ROOT, path), 'utf8');

it('claims no Node that an installed or a bundled library refuses', () => {
  const claimed = JSON.parse(read('package.json')).engines.node;
  const bundled = read('dist/licenses.txt');
  const shipped = Object.entries(JSON.parse(read('package-lock.json')).packages).filter(
    ([path, { dev, version }]) =>
      path && (!dev || bundled.includes(`${path.split('node_modules/').at(-1)} ${version}`)),
  );
  const refusing = shipped
    .filter(([, { engines }]) => !semver.subset(claimed, engines?.node ?? '*'))
    .map(([path, { engines }]) => `${path} ${engines.node}`);

  expect(shipped.map(([path]) => path)).toContain('node_modules/typeorm');
  expect(refusing).toEqual([]);
});
