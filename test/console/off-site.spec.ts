import { randomBytes } from 'node:crypto';
import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from '@jest/globals';
import { tempDirectory } from '../support/cleanup.js';
import { startCell } from '../support/test-cell.js';
import { describeInChromium, openConsole } from './browser.js';

describeInChromium('off-site recovery in the console', () => {
  it('says how to set it up', async () => {
    const ui = await openConsole(await startCell());

    await ui.follow('How to set it up');
    await ui.sees('RELAY_RECOVERY_KEY_FILE');

    expect(await ui.button('Create a bundle').isDisabled()).toBe(true);
  });

  it('creates, drills and verifies a bundle, and edits their schedule', async () => {
    const [destination, keyFile] = [tempDirectory(), join(tempDirectory(), 'recovery.key')];
    writeFileSync(keyFile, randomBytes(32), { mode: 0o600 });
    const cell = await startCell({
      RELAY_RECOVERY_DESTINATION: destination,
      RELAY_RECOVERY_KEY_FILE: keyFile,
    });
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
    await ui.sees('RECOVERY_AUTHENTICATION_FAILED', ui.region('Receipts'));

    await ui.follow('Schedules');
    const form = ui.region('Off-site bundles');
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
});
