import { existsSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, describe, expect, it } from '@jest/globals';
import { tempDirectory } from '../support/cleanup.js';
import { TestCell } from '../support/test-cell.js';

describe('a Cell whose own settings are not trusted', () => {
  let cell, prefix, key, recipient, hosted;
  const json = async (...args: string[]) =>
    JSON.parse((await cell.run([...args, '--json'], hosted)).stdout);

  beforeAll(async () => {
    [cell, prefix, key] = [new TestCell(), tempDirectory(), join(tempDirectory(), 'key.txt')];
    await cell.run(['setup', '--yes', '--alert-url', 'http://127.0.0.1:9/planted']);
    ({ recipient } = await json('vault', 'key', 'create', '--out', key));
    const where = ['--destination', join(prefix, 'neighbour'), '--recipient', recipient];
    await cell.run(['vault', 'add', 'planted', ...where]);
    hosted = {
      RELAY_CELL_UNTRUSTED: 'true',
      RELAY_CELL_ID: 'customer-a',
      RELAY_VAULT_DESTINATION: join(prefix, 'own'),
      RELAY_VAULT_RECIPIENTS: recipient,
    };
  });

  it('writes only to the vault of the variables, and reports any other', async () => {
    const { code, stderr } = await cell.run(['vault', 'push'], hosted);
    expect([code, stderr]).toEqual([1, expect.stringContaining('only the vault that its host')]);
    expect((await cell.run(['take-over', '--yes'], hosted)).code).toBe(0);

    expect(existsSync(join(prefix, 'own/points'))).toBe(true);
    expect(readdirSync(join(prefix, 'neighbour'))).toEqual(['relay-ops-vault.txt']);
    expect(await json('status')).toMatchObject({
      cellId: 'customer-a',
      reasons: expect.arrayContaining([
        { code: 'VAULT_MISCONFIGURED', message: expect.stringContaining('vault remove planted') },
      ]),
    });
  });

  it('neither adds nor fetches from another vault, and alerts no stored address', async () => {
    const other = ['--destination', join(prefix, 'neighbour')];
    for (const [code, ...args] of [
      ['VAULT_NOT_ALLOWED', 'vault', 'add', 'more', ...other, '--recipient', recipient],
      ['VAULT_NOT_ALLOWED', 'vault', 'fetch', ...other, '--identity', key],
      ['ALERTS_NOT_SET_UP', 'alert', 'test'],
    ])
      expect((await cell.run(args, hosted)).stderr).toMatch(new RegExp(`^${code}`));
  });
});
