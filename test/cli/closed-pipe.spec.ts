import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, describe, expect, it } from '@jest/globals';
import { tempDirectory } from '../support/cleanup.js';
import { Command } from '../support/process.js';
import { cellWithVault, newKey, vaultVariables } from '../vault/support.js';

describe('a command whose reader has gone', () => {
  let vault: string, variables;

  function runUnread(...args: string[]) {
    const command = new Command(args, variables);
    command.child.stdout.destroy();
    return command.finished;
  }

  beforeAll(async () => {
    const key = await newKey();
    vault = tempDirectory();
    const cell = await cellWithVault(vault, key);
    variables = { ...vaultVariables(vault, key), RELAY_DATA_DIR: cell.root };
    await cell.stop();
  });

  it('does all of its work, and ends as it would have', async () => {
    expect(await runUnread('vault', 'push')).toMatchObject({ code: 0, stderr: '' });
    expect(readdirSync(join(vault, 'points'))).toHaveLength(1);
    expect(await runUnread('snapshot', 'export', 'latest', '--out', '-')).toMatchObject({
      code: 141,
      stderr: '',
    });
  });
});
