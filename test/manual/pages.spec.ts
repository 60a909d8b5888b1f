import { readFileSync } from 'node:fs';
import { expect, it } from '@jest/globals';
import { REFERENCE, renderReference } from '../../scripts/reference.js';

it('has the reference that "npm run docs" writes', () => {
  expect(readFileSync(REFERENCE, 'utf8')).toBe(renderReference());
});
