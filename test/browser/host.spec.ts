import { execFileSync } from 'node:child_process';
import { readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, expect, it } from '@jest/globals';
import { generateIdentity, identityToRecipient } from 'age-encryption';
import { CellFolder } from '../support/cell-folder.js';
import { tempDirectory } from '../support/cleanup.js';
import { eventually } from '../support/eventually.js';
import { describeWithProgram } from '../support/optional.js';
import { PROJECT_ROOT } from '../support/process.js';
import { mayMount } from '../support/programs.js';
import { describeInChromium, openConsole } from './support.js';

const DAY_MS = 86_400_000;
const helper = (name) => join(PROJECT_ROOT, 'test/browser', name);

describeInChromium('the console of a server on a real host', () => {
  let cell, server, disk, daysAgo;

  beforeAll(async () => {
    [cell, disk, daysAgo] = [new CellFolder(), tempDirectory(), join(tempDirectory(), 'days')];
    const variables = {
      RELAY_VAULT_DESTINATION: disk,
      RELAY_VAULT_RECIPIENTS: await identityToRecipient(await generateIdentity()),
      NODE_OPTIONS: `--require ${JSON.stringify(helper('days-ago.cjs'))}`,
      TEST_DAYS_AGO: daysAgo,
    };
    const mounting = [
      'unshare',
      '--mount',
      'sh',
      '-c',
      'mount -t tmpfs none "$0" && exec "$@"',
      disk,
    ];
    server = await cell.serve(variables, mayMount() ? mounting : []);
  });

  it('shows what another process writes, in more live logs than a browser has connections', async () => {
    const ui = await openConsole(server, 'log');
    await ui.sees('The log is empty');
    const tabs = [];
    while (tabs.length < 6) {
      const [tab] = await Promise.all([
        ui.page.waitForEvent('popup'),
        ui.page.evaluate(() => void open(location.href)),
      ]);
      tabs.push(tab);
    }

    execFileSync(process.execPath, [helper('relay-writer.mjs'), cell.root]);

    for (const tab of [ui.page, ...tabs]) await ui.sees('report written', tab);
    await ui.follow('Usage');
    await ui.sees('$1.25', ui.region('By model'));
    await ui.follow('Documents');
    await ui.fill('Search documents', 'spring');
    await ui.sees('Sales rose in spring', ui.row('Sales report.md'));
  });

  it('shows a timeline of days, and asks before a shorter reach removes some', async () => {
    const ranges = async () => (await server.http.get('/api/timeline')).body.ranges;
    const record = (enabled) =>
      server.http.put('/api/timeline/settings', { enabled, window: '1 week' });
    for (const [index, days] of [5, 1].entries()) {
      writeFileSync(daysAgo, String(days));
      cell.write('outputs/plan.txt', `as of ${days} days ago`);
      await record(true);
      await eventually(async () => expect(await ranges()).toHaveLength(index + 1));
      await record(false);
    }
    const [oldest, newest] = await ranges();
    expect(Math.round((Date.parse(newest.from) - Date.parse(oldest.from)) / DAY_MS)).toBe(4);

    const ui = await openConsole(server, 'timeline');
    await ui.sees('5 days ago');
    await ui.page.locator('svg .gap').first().waitFor();
    await ui.fill('Reach back', '48h');
    await ui.press('Save');
    await ui.sees('This removes part of the timeline');
    expect(await ui.dialog.getByRole('listitem').count()).toBe(1);
    expect(await ranges()).toHaveLength(2);

    await ui.press('Save and remove');
    await ui.sees('No gap since');
    expect(await ranges()).toEqual([newest]);
  });

  if (mayMount()) {
    describeWithProgram('nsenter')('with a vault on another mount', () => {
      it('does not call a check good once the disk is unmounted, and writes nothing under it', async () => {
        const ui = await openConsole(server, 'off-site');
        await ui.press('Push now');
        await ui.sees('has a new point');
        await ui.press('Check');
        await ui.sees('No problems found');

        execFileSync('nsenter', [
          '--mount',
          `--target=${server.command.child.pid}`,
          'umount',
          disk,
        ]);
        await ui.press('Check');
        await ui.sees('It did not pass');
        await ui.follow('Show the points');
        await ui.sees('Start over there');
        expect(readdirSync(disk)).toEqual([]);
      });
    });
  }
});
