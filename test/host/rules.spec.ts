import { describe, expect, it } from '@jest/globals';
import { fits, nameAt, parsePattern } from '../../src/cli/host/pattern.js';
import { outermost } from '../../src/cli/owner/view.js';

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
