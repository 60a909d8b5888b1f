import { beforeAll, expect, it } from '@jest/globals';
import { CellFolder } from '../support/cell-folder.js';
import { startCell } from '../support/test-cell.js';
import { numbered, post } from '../telemetry/log-client.js';
import { insertDocument } from '../uploads/support.js';
import { describeInChromium, MARKUP, openConsole } from './browser.js';

describeInChromium('documents, the log and usage in the console', () => {
  let cell;
  beforeAll(async () => {
    cell = await startCell();
  });

  it('takes a dropped folder, and renames and moves a document', async () => {
    const desktop = new CellFolder();
    desktop.write('bills/2026/march.txt', 'rye');
    desktop.write('bills/.DS_Store', 'clutter');
    insertDocument(cell, 'largest', { size: 50 * 2 ** 20 });
    await cell.http.post('/api/projects', { name: 'Accounts' });
    const ui = await openConsole(cell, 'documents');
    await ui.sees('50 MB', ui.row('largest.txt'));

    const browser = await ui.page.context().newCDPSession(ui.page);
    const data = { items: [], files: [desktop.path('bills')], dragOperationsMask: 1 };
    for (const type of ['dragEnter', 'dragOver', 'drop'] as const) {
      await browser.send('Input.dispatchDragEvent', { type, x: 600, y: 200, data });
    }
    await ui.sees('Uploaded 1 file.');
    await ui.sees('Searchable', ui.row('march.txt'));
    await ui.page.getByText('What the states mean').click();
    await ui.sees('by its name alone');

    await ui.press('Edit march.txt');
    await ui.fill('Name', 'March bill.txt', ui.dialog);
    await ui.dialog.getByLabel('Project').selectOption({ label: 'Accounts' });
    await ui.press('Save');
    await ui.sees('Accounts', ui.row('March bill.txt'));
  });

  it('reports a refused upload on another page, and again on the way back', async () => {
    const ui = await openConsole(cell, 'documents');
    await ui.page.route('**/api/uploads', async (route) => {
      await ui.follow('Plugins');
      await ui.page.getByRole('heading', { name: 'Plugins' }).waitFor();
      await route.fulfill({ status: 400, json: { error: 'File too large (max 50MB)' } });
    });

    await ui.choose('Choose files', {
      name: 'film.mov',
      mimeType: 'video/mp4',
      buffer: Buffer.from('x'),
    });

    await ui.sees('Not uploaded: film.mov: File too large');
    await ui.follow('Documents');
    await ui.sees('film.mov: File too large', ui.page.getByRole('main'));
  });

  it('looks back in the log, marks what a pause skipped, and forgets what was cleared', async () => {
    await post(cell, ['in spring'], { timestamp: '2026-03-01T08:30:40Z' });
    await post(cell, ['today']);
    const ui = await openConsole(cell, 'log', { timezoneId: 'Europe/Berlin' });
    await ui.sees('today');

    await ui.fill('Until', '2026-03-01T09:30');
    await ui.seesNo('today');
    await ui.sees('in spring');
    await ui.press('Back to live');

    await ui.press('Pause');
    await post(cell, numbered('row ', 503));
    await ui.sees('Paused, 503 new rows');
    await ui.press('Resume');
    await ui.sees('row 502');
    await ui.sees('The pause skipped 3 rows');
    await ui.sees('Older rows are not shown');

    await cell.http.post('/api/data/clear');
    await ui.sees('The log is empty');

    await ui.press('Retention');
    await ui.fill('Days', '90', ui.dialog);
    await ui.press('Save');
    await ui.sees('Log rows are kept for 90 days.');
    expect((await cell.http.get('/api/logs/settings')).body.maxAgeDays).toBe('90');
  });

  it('plots and sums up usage', async () => {
    const run = { runtimeId: 'ollama', modelId: MARKUP, inputTokens: 1500 };
    await cell.http.post('/api/usage', [
      { ...run, costMicros: 2_500_000, finishedAt: '2020-03-01T12:00:00Z' },
      { ...run, costMicros: 8100, finishedAt: '2020-03-03T12:00:00Z' },
    ]);
    const ui = await openConsole(cell, 'usage');
    await ui.sees('No runs in this period');

    await ui.fill('From', '2020-01-01');

    await ui
      .region('Cost by day')
      .getByRole('img', { name: /Cost \$2\.50; .*Cost \$0\.00; .*Cost \$0\.0081$/ })
      .waitFor();
    expect(await ui.region('By model').getByRole('cell').allInnerTexts()).toEqual([
      MARKUP,
      '2',
      '3,000',
      '$2.51',
    ]);
  });
});
