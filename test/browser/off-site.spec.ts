import { randomBytes } from 'node:crypto';
import { mkdirSync, readdirSync, readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from '@jest/globals';
import { generateIdentity, identityToRecipient } from 'age-encryption';
import { tempDirectory } from '../support/cleanup.js';
import { startCell } from '../support/test-cell.js';
import { describeInChromium, openConsole } from './support.js';

async function cellWithBundles() {
  const [destination, keyFile] = [
    join(tempDirectory(), 'disk'),
    join(tempDirectory(), 'recovery.key'),
  ];
  mkdirSync(destination);
  writeFileSync(keyFile, randomBytes(32), { mode: 0o600 });
  const variables = { RELAY_RECOVERY_DESTINATION: destination, RELAY_RECOVERY_KEY_FILE: keyFile };
  return { cell: await startCell(variables), destination, keyFile, variables };
}

describeInChromium('off-site recovery in the console', () => {
  it('says how to set it up', async () => {
    const ui = await openConsole(await startCell());

    await ui.follow('How to set it up');
    await ui.sees('relay-ops vault add');
    await ui.sees('RELAY_RECOVERY_KEY_FILE');

    expect(await ui.button('Create a bundle').isDisabled()).toBe(true);
  });

  it('pushes to a vault, lists and checks its points, and edits its schedule', async () => {
    const destination = tempDirectory();
    const cell = await startCell({
      RELAY_VAULT_DESTINATION: destination,
      RELAY_VAULT_RECIPIENTS: await identityToRecipient(await generateIdentity()),
    });
    const ui = await openConsole(cell, 'off-site');

    await ui.press('Push now');
    await ui.sees('Vault default has a new point');
    await ui.follow('Show the points');
    await ui.sees('Complete', ui.region('Points'));
    await ui.press('Read and check all');
    await ui.sees('Checked 1 point: every hash matches');

    await cell.http.post('/api/vaults/default/push');
    await ui.follow('Schedules');
    await ui.fill('Keep at most', '1', ui.region('Vault default'));
    await ui.press('Save', ui.region('Vault default'));
    await ui.press('Save and remove');
    await ui.sees('The schedule is saved. Removed 1 point.');
    expect((await cell.http.get('/api/vaults/default/points')).body.points).toHaveLength(1);

    rmSync(join(destination, 'objects', readdirSync(join(destination, 'objects'))[0]));
    await ui.follow('Off-site');
    await ui.press('Check');
    await ui.sees('The check found 1 problem');
    await ui.sees('Vault default is damaged', ui.region('Vault default'));
  });

  it('creates, drills and verifies a bundle, and edits their schedule', async () => {
    const { cell, destination } = await cellWithBundles();
    cell.write('outputs/report.txt', 'kept');
    const ui = await openConsole(cell, 'off-site');
    await ui.sees('No bundles yet');

    await ui.press('Create a bundle');
    await ui.press('Drill');
    await ui.sees('recovered the database and 1 file.');

    const name = readdirSync(destination).find((file) => file.endsWith('.relay-recovery'));
    const bytes = readFileSync(join(destination, name));
    bytes[bytes.length - 1] ^= 1;
    writeFileSync(join(destination, name), bytes);
    await ui.press('Verify');
    await ui.sees('failed', ui.region('Receipts'));
    const { latest } = (await cell.http.get('/api/recovery')).body;
    expect(latest.reasonCode).toBe('RECOVERY_AUTHENTICATION_FAILED');
    await ui.sees(latest.reason, ui.region('Receipts'));

    cell.write('recovery/receipts/cut.json', '{');
    await ui.page.reload();
    await ui.sees('cut.json', ui.region('Receipts'));
    await ui.sees(latest.reason, ui.region('Receipts'));

    await ui.follow('Schedules');
    const form = ui.region('Off-site bundles');
    await ui.sees('Failed ', form);
    await ui.fill('Every', '0 3 * * *', form);
    await ui.fill('Keep for (days)', '30', form);
    await ui.fill('Drill the newest every', 'off', form);
    await ui.press('Save', form);
    await ui.sees('The schedule is saved');
    expect((await cell.http.get('/api/recovery/settings')).body).toMatchObject({
      enabled: 'false',
      interval: '0 3 * * *',
      maxCount: '7',
      maxAgeDays: '30',
      drillInterval: 'off',
    });
  });

  it('tells of a changed key, a rebuilt host and a vanished destination', async () => {
    const { cell, destination, keyFile, variables } = await cellWithBundles();
    cell.write('outputs/report.txt', 'kept');
    await cell.http.post('/api/recovery');
    const confirm = async (ui, verb) => {
      await ui.press(verb);
      await ui.press(verb, ui.dialog);
      await ui.seesNo(verb);
    };

    const rebuilt = await openConsole(await startCell(variables), 'off-site');
    await rebuilt.sees('Of another Cell');
    await confirm(rebuilt, 'Go on without restoring');

    writeFileSync(keyFile, randomBytes(32));
    const ui = await openConsole(cell);
    await ui.sees('The recovery key is now', ui.region('Protection'));
    await ui.follow('Off-site');
    await confirm(ui, 'Accept the new key');

    renameSync(destination, `${destination}-unmounted`);
    mkdirSync(destination);
    await ui.page.reload();
    await ui.sees('Start over there');
    expect(await ui.page.getByText('No bundles yet').count()).toBe(0);
    await confirm(ui, 'Start over there');
    await ui.sees('Read back');
  });
});
