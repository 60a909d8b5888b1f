import { readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, describe, expect, it } from '@jest/globals';
import { generateHybridIdentity, identityToRecipient } from 'age-encryption';
import { Vaults } from '../../src/engine/offsite/vault/vaults.js';
import { assessVault } from '../../src/engine/policy/offsite-verdict.js';
import { tempDirectory } from '../support/cleanup.js';
import { startCell } from '../support/test-cell.js';
import { codesOf, type Key, newKey } from './support.js';

const HARDWARE = 'age1tag1qthx58jqhzvfl3k0ndln473rjxa5ay6r7ry3m7jflq684qt3xwzx50fer43';
const PLUGIN = 'age1yubikey1qthx58jqhzvfl3k0ndln473rjxa5ay6r7ry3m7jflq684qt3xwzx59txnkz';
const SSH = 'ssh-ed25519 AAAAC3NzaC1lZDI1NTE5 me@laptop';

describe('the recipients of a new vault', () => {
  let vaults: Vaults, key: Key;
  const add = (name: string, recipients: string[], destination = tempDirectory()) =>
    vaults.add(name, { destination, recipients, access: {}, appendOnly: false });

  beforeAll(async () => {
    [vaults, key] = [(await startCell()).server.app.get(Vaults), await newKey()];
  });

  it.each([
    [[HARDWARE], /^each recipient is a hardware key.*vault key create/],
    [[PLUGIN], /needs an age plugin.*vault key create/],
    [[SSH, HARDWARE], /is an SSH key.*vault key create/],
  ])('are refused as %j, and nothing is stored', async (recipients, cause) => {
    const destination = tempDirectory();
    await expect(add('refused', recipients, destination)).rejects.toMatchObject({
      code: 'VAULT_RECIPIENT_UNUSABLE',
      detail: expect.stringMatching(cause),
    });
    expect([vaults.names(), readdirSync(destination)]).toEqual([[], []]);
  });

  it('may include a hardware and a post-quantum key beside one that drills, with advice', async () => {
    const postQuantum = await identityToRecipient(await generateHybridIdentity());
    const { reasons, advice } = await add('mixed', [HARDWARE, postQuantum, key.recipient]);
    expect([reasons, advice.find(({ code }) => code === 'VAULT_RECIPIENTS_MIXED').message]).toEqual(
      [[], expect.stringMatching(/hardware key.*post-quantum keys alone/)],
    );
    await vaults.push('mixed');
    expect(await vaults.check('mixed', key)).toMatchObject({
      ok: true,
      drilled: expect.any(String),
    });

    const identityFile = join(tempDirectory(), 'stub.txt');
    writeFileSync(identityFile, 'AGE-PLUGIN-YUBIKEY-1QQQQ\n');
    await expect(vaults.check('mixed', { identityFile })).rejects.toMatchObject({
      detail: expect.stringContaining('hardware or SSH key'),
    });
  });
});

it('puts a Cell at risk whose vault from an earlier release has only a hardware key', () => {
  const { reasons } = assessVault({ name: 'old', recipients: ['hardware'] }, 0);
  expect(codesOf(reasons)).toEqual(['VAULT_NOT_RESTORABLE']);
});
