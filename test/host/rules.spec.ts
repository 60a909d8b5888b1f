import { describe, expect, it } from '@jest/globals';
import { accessVariables, certificateFiles } from '../../src/cli/host/host.js';
import { fits, nameAt, parsePattern } from '../../src/cli/host/pattern.js';
import { outermost } from '../../src/cli/owner/view.js';
import { CellFolder } from '../support/cell-folder.js';
import { useVariables } from '../support/variables.js';

describe('what a host’s Cells are given to reach the store', () => {
  it('has the profile’s certificate, and no key where root has none', async () => {
    const home = new CellFolder();
    home.write('ca.pem', '');
    home.write('config', `[default]\nca_bundle = ${home.path('ca.pem')}\n`);
    useVariables({
      AWS_CONFIG_FILE: home.path('config'),
      AWS_SHARED_CREDENTIALS_FILE: home.path('none'),
    });

    const variables = await accessVariables({ kind: 's3', bucket: 'cells', prefix: '' });

    expect(certificateFiles(variables)).toContain(home.path('ca.pem'));
    expect(variables).toMatchObject({ AWS_ACCESS_KEY_ID: '', AWS_SECRET_ACCESS_KEY: '' });
  });
});

describe('the pattern of a host’s Cells', () => {
  const pattern = parsePattern('/no-such/cells/c.?-*/data/');

  it('has one folder that varies', () => {
    expect(pattern).toEqual({ above: '/no-such/cells', names: 'c.?-*', below: 'data' });
  });

  it.each(['/srv/cells/a/data', '/srv/*/cells/*', '/srv/cells/**', '/*/data'])(
    'is not %s',
    (typed) => expect(() => parsePattern(typed)).toThrow('one folder'),
  );

  it.each([
    ['c.1-a', true],
    ['cx1-a', false],
    ['c.12-a', false],
  ])('takes %s for a name: %s', (name, expected) => expect(fits(pattern, name)).toBe(expected));

  it.each([
    ['/no-such/cells/customer-a/data', 'customer-a'],
    ['/no-such/cells/customer-a/data/outputs', undefined],
    ['/no-such/cells-2/customer-a/data', undefined],
    ['/no-such/cells/a b/data', undefined],
  ])('finds at %s the Cell %s', (root, name) => expect(nameAt(pattern, root)).toBe(name));
});

it('hides only the outermost of nested folders', () => {
  expect(outermost(['/srv/a/b', '/srv', '/srv2', '/srv'])).toEqual(['/srv', '/srv2']);
});
