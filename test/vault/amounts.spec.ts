import { describe, expect, it } from '@jest/globals';
import { parseRate, parseShare } from '../../src/engine/policy/vault-amounts.js';

describe('amounts as people type them', () => {
  it.each([
    ['500k', 500_000],
    [' 2 MB/s', 2_000_000],
    ['1.5MiB', 1_572_864],
    ['20Mbit', 2_500_000],
    ['8Mbps', 1_000_000],
    ['8MBps', 8_000_000],
    ['1000000', 1_000_000],
    ['500', undefined],
    ['0', undefined],
    ['-1M', undefined],
    ['fast', undefined],
  ])('takes the rate %j as %p', (text, rate) => expect(parseRate(text)).toBe(rate));

  it.each([
    [true, 1],
    [false, 0],
    ['10%', 0.1],
    ['2.5 %', 0.025],
    ['101%', undefined],
    ['10', undefined],
    [null, undefined],
  ])('takes the share %j as %p', (value, share) => expect(parseShare(value)).toBe(share));
});
