import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { text } from 'node:stream/consumers';
import { expect, it } from '@jest/globals';
import { Tokens } from '../../src/platform/access/tokens.js';
import { cleanUp } from '../support/cleanup.js';
import { eventually } from '../support/eventually.js';
import { Http } from '../support/http.js';
import { startCell } from '../support/test-cell.js';
import { describeInChromium, openConsole } from './support.js';

describeInChromium('reaching the console', () => {
  it('asks for the token, and sends it with downloads and the live log', async () => {
    const cell = await startCell({ RELAY_API_TOKEN: 'open-sesame' });
    const http = new Http(cell.http.url, { Authorization: 'Bearer open-sesame' });
    await http.upload('Größen.txt', 'S, M, L');
    await http.post('/api/logs', { agentType: 'clerk', event: 'message', payload: 'for members' });
    const ui = await openConsole(cell, 'documents');
    const enter = async (token) => {
      await ui.fill('API token', token);
      await ui.page.keyboard.press('Enter');
    };

    await enter('wrong');
    await ui.sees('did not accept that token');
    await enter(' open-sesame ');
    expect(await ui.download('Download Größen.txt')).toMatchObject({
      name: 'Größen.txt',
      text: 'S, M, L',
    });

    await ui.page.reload();
    await ui.follow('Live log');
    await ui.sees('for members');

    await ui.press('Lock');
    await ui.page.reload();
    await ui.sees('asks for its token');

    const tokens = cell.server.app.get(Tokens);
    await enter((await tokens.create('auditor', 'read')).token);
    await ui.sees('auditor read token');
    await ui.follow('Documents');
    const isEnabled = (name) => ui.button(name).isEnabled();
    expect(
      await Promise.all(
        ['Download', 'Edit', 'Delete'].map((verb) => isEnabled(`${verb} Größen.txt`)),
      ),
    ).toEqual([true, false, false]);
    await ui.follow('Schedules');
    expect(await ui.region('Backups').getByRole('switch').isEnabled()).toBe(false);

    await ui.press('Lock');
    await enter((await tokens.create('nightly', 'backup')).token);
    await ui.follow('Snapshots');
    await ui.page.route('**/api/snapshots', (route) =>
      route.request().method() === 'POST'
        ? route.fulfill({ status: 403, json: { error: 'Refused' } })
        : route.continue(),
    );
    await ui.press('Back up now');
    await ui.sees('Refused');
    expect(await ui.page.getByRole('link', { name: 'Documents' }).count()).toBe(0);
    await ui.press('Lock');
    await enter('open-sesame');
    await ui.sees('RELAY_API_TOKEN admin token');
    expect(await ui.page.getByText('Refused').count()).toBe(0);
  });

  it('stays locked when the back/forward cache brings an earlier page back', async () => {
    const ui = await openConsole(await startCell({ RELAY_API_TOKEN: 'open-sesame' }));
    const { page } = ui;
    const address = page.url();
    // Playwright loses sight of a page that comes from that cache, and the browser's protocol does not.
    const protocol = await page.context().newCDPSession(page);
    const evaluate = async (expression) =>
      (await protocol.send('Runtime.evaluate', { expression })).result.value;
    await ui.fill('API token', 'open-sesame');
    await ui.press('Unlock');
    await ui.sees('You are not protected');
    await evaluate('window.isFirstPage = true');

    await ui.follow('API reference');
    await page.waitForURL(/docs/);
    await page.goto(address);
    await ui.press('Lock');
    await evaluate('history.go(-2)');

    await eventually(async () => expect(await evaluate('window.isFirstPage')).toBe(true));
    await eventually(
      async () => expect(await evaluate('document.body.innerText')).toContain('asks for its token'),
      10_000,
    );
  });

  it('withdraws its verdict while the server is away', async () => {
    const cell = await startCell();
    await cell.http.post('/api/snapshots');
    const ui = await openConsole(cell);
    await ui.sees('Your data is at risk');

    const { port } = new URL(cell.http.url);
    await cell.stop();
    await ui.sees('Protection is unknown');
    expect(await ui.page.getByText('Last backup').count()).toBe(0);

    await cell.start({ PORT: port });
    await ui.sees('Your data is at risk');
  });

  it('backs up and restores by keyboard alone', async () => {
    const cell = await startCell();
    const ui = await openConsole(cell);
    const { keyboard } = ui.page;
    const focused = () => ui.page.evaluate(() => document.activeElement.textContent);
    const activate = async (text) => {
      await ui.page.getByText(text, { exact: true }).and(ui.page.locator('a, :enabled')).waitFor();
      for (let stops = 0; stops < 30 && (await focused()) !== text; stops++)
        await keyboard.press('Tab');
      await keyboard.press('Enter');
    };

    await activate('Snapshots');
    await ui.sees('import a snapshot from another Cell');
    await activate('Back up now');
    await activate('Restore');
    await ui.dialog.waitFor();
    await keyboard.press('Escape');
    await ui.dialog.waitFor({ state: 'detached' });
    expect(await focused()).toBe('Restore');

    cell.write('outputs/later.txt', 'to be undone');
    await keyboard.press('Enter');
    await activate('Restore now');
    await ui.sees('Restored “Manual snapshot”');
  });

  it('fits every page on a phone, and follows the colour scheme', async () => {
    const cell = await startCell();
    const unbroken = 'W'.repeat(100);
    await cell.http.post('/api/data/seed');
    await cell.http.upload(`${unbroken}.txt`, unbroken);
    await cell.http.post('/api/logs', { agentType: unbroken, event: unbroken, payload: unbroken });
    const { body: snapshot } = await cell.http.post('/api/snapshots', { label: unbroken });
    const ui = await openConsole(cell, '', { viewport: { width: 340, height: 700 } });
    const landmarks = {
      '': 'Log rows',
      snapshots: unbroken,
      [`snapshots/${snapshot.id}`]: 'uploads/',
      find: 'Nothing has been deleted',
      timeline: 'The timeline is off',
      'set-up': 'relay-ops alert set',
      saved: 'Leave out',
      'off-site': 'RELAY_RECOVERY_KEY_FILE',
      schedules: 'Keep for (weeks)',
      documents: `${unbroken}.txt`,
      log: 'task_started',
      plugins: 'No plugins',
      'sample-data': 'Seed the Cell',
      nowhere: 'No such page',
    };

    for (const [route, landmark] of Object.entries(landmarks)) {
      await ui.page.goto(`${cell.http.url}/#/${route}`);
      await ui.sees(landmark);
      const width = await ui.page.evaluate(() => document.documentElement.scrollWidth);
      expect({ route, width }).toEqual({ route, width: 340 });
    }

    await ui.press('Menu');
    await ui.follow('Overview');
    await ui.sees('Log rows');

    const redOfPage = async (colorScheme) => {
      await ui.page.emulateMedia({ colorScheme });
      return ui.page.evaluate(() =>
        parseInt(getComputedStyle(document.body).backgroundColor.slice(4)),
      );
    };
    expect(await redOfPage('light')).toBeGreaterThan(200);
    expect(await redOfPage('dark')).toBeLessThan(50);
  });

  it('switches on what it can, shows the command for the rest, and tests an alert', async () => {
    const alerts = [];
    const receiver = createServer((request, response) => {
      void text(request).then((body) => {
        alerts.push(body);
        response.end();
      });
    });
    await once(receiver.listen(0, '127.0.0.1'), 'listening');
    cleanUp(() => receiver.close().closeAllConnections());
    const { port } = receiver.address() as AddressInfo;
    const cell = await startCell({ RELAY_ALERT_URL: `http://127.0.0.1:${port}` });
    await cell.http.put('/api/snapshots/settings', { keepMonthly: 99, interval: '15m' });
    const ui = await openConsole(cell);

    await ui.press('Switch on backups');
    await ui.sees('You are protected');
    await ui.press('Switch on the timeline');
    await ui.sees('2 to go');
    await ui.sees(`--key-out KEY_FILE --data-dir ${cell.root}`);
    expect(await ui.page.title()).toContain(` · ${cell.root} · relay-ops`);
    expect((await cell.http.get('/api/snapshots/settings')).body).toMatchObject({
      enabled: 'true',
      interval: '15m',
      keepDaily: '7',
      keepMonthly: '99',
    });

    await ui.press('Hide');
    await ui.seesNo('2 to go');
    await ui.follow('Set-up and alerts');
    await ui.press('Send a test alert');
    await ui.sees('The test alert was delivered');
    expect(alerts).toContainEqual(expect.stringMatching(/test/i));
  });
});
