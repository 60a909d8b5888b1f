import { insertRow } from '../workspace/rows.js';
import { cpSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, beforeEach, expect, it } from '@jest/globals';
import { manifest } from '../plugins/example-plugin.js';
import { CellFolder } from '../support/cell-folder.js';
import { PROJECT_ROOT } from '../support/process.js';
import { startCell } from '../support/test-cell.js';
import { numbered, post } from '../telemetry/log-client.js';
import { insertDocument } from '../uploads/support.js';
import { describeInChromium, MARKUP, openConsole } from './support.js';

describeInChromium('a Cell’s content in the console', () => {
  let cell;
  beforeAll(async () => void (cell = await startCell()));
  beforeEach(() => cell.http.post('/api/data/clear'));

  it('takes dropped files, then searches, shows, downloads and deletes them', async () => {
    const ui = await openConsole(cell, 'documents');
    await ui.sees('No documents yet');

    const dataTransfer = await ui.page.evaluateHandle((text) => {
      const transfer = new DataTransfer();
      transfer.items.add(new File([new Uint8Array(50 * 1024 * 1024 + 1)], 'film.mov'));
      transfer.items.add(new File([text], 'Größen <b>.txt', { type: 'text/plain' }));
      transfer.items.add(new File(['oat milk'], 'list.txt', { type: 'text/plain' }));
      return transfer;
    }, `espresso ${MARKUP}`);
    await ui.page.dispatchEvent('main', 'drop', { dataTransfer });
    await ui.sees('Uploaded 2 files');
    await ui.sees(/film\.mov: File too large/);
    await ui.sees('Searchable', ui.row('Größen <b>.txt'));

    await ui.fill('Search documents', 'espre');
    await ui.seesNo('list.txt');
    expect(await ui.page.locator('mark').allInnerTexts()).toEqual(['espresso']);
    await ui.press('Read Größen <b>.txt');
    await ui.sees(MARKUP, ui.dialog);
    await ui.press('Close');
    expect((await ui.download('Download Größen <b>.txt')).text).toBe(`espresso ${MARKUP}`);

    await ui.press('Delete Größen <b>.txt');
    await ui.press('Delete');
    await ui.sees('Nothing matches');
    expect(cell.sql('SELECT original_name FROM documents')).toEqual([
      { original_name: 'list.txt' },
    ]);
  });

  it('pages through a long list, and starts over for a search', async () => {
    for (let number = 100; number < 160; number++) cell.write(`outputs/${number}.txt`, 'x');
    const { body: snapshot } = await cell.http.post('/api/snapshots');
    const ui = await openConsole(cell, `snapshots/${snapshot.id}`);

    await ui.press('Next');
    await ui.sees('outputs/159.txt');
    expect(await ui.row('outputs/').count()).toBe(10);

    await ui.fill('Search paths', '100');
    await ui.sees('outputs/100.txt');
    await ui.page.reload();
    await ui.sees('outputs/100.txt');
    expect(await ui.row('outputs/').count()).toBe(1);
  });

  it('follows and filters the log, and counts through a pause, a filter and a restart', async () => {
    const cell = await startCell();
    const log = (event, payload) =>
      cell.http.post('/api/logs', { agentType: 'clerk', event, payload });
    const ui = await openConsole(cell, 'log');
    const payloads = () => ui.page.getByRole('log').locator('code').allInnerTexts();
    await ui.sees('The log is empty');

    await log('message', MARKUP);
    await log('error', 'out of paper');
    await ui.sees('out of paper');
    expect(await payloads()).toEqual(['out of paper', MARKUP]);

    await ui.press('Pause');
    await post(cell, numbered('early ', 100), { event: 'message' });
    await ui.fill('Exact event', 'message');
    await ui.seesNo('out of paper');
    await ui.sees('Paused, 100 new rows');
    const { port } = new URL(cell.http.url);
    await cell.stop();
    await ui.sees('The server cannot be reached');
    await cell.start({ PORT: port });
    await post(cell, numbered('late ', 450), { event: 'message' });
    await ui.sees('Paused, 550 new rows');
    expect(await payloads()).toEqual([MARKUP]);

    await ui.press('Resume');
    await ui.sees('The pause skipped 50 rows');
    await ui.sees('Older rows are not shown');
    expect((await payloads())[0]).toBe('late 449');
    await cell.http.post('/api/data/clear');
    await ui.sees('No row matches');
  });

  it('lists plugins with their errors', async () => {
    const ui = await openConsole(cell, 'plugins');
    await ui.sees('No plugins');

    cpSync(
      join(PROJECT_ROOT, 'docs/examples/plugins/bakery-kit'),
      cell.path('plugins/bakery-kit'),
      { recursive: true },
    );
    cell.write('plugins/bakery-kit/tables/bad.yaml', 'columns: 3');
    cell.write('plugins/unfinished/notes.txt', '');
    cell.write('plugins/tools/plugin.yaml', manifest('tools', { kind: 'chat-tools' }));
    await ui.press('Reload');
    await ui.sees('0 loaded, 1 partly loaded, 1 with broken tools, 1 disabled');

    await ui.sees('tables/bad.yaml', ui.region('Bakery kit'));
    expect(await ui.region('unfinished').getByRole('alert').innerText()).toMatch(
      /plugin.yaml\s+The file is missing\s+Add it/,
    );
    await ui.sees(cell.path('plugins/unfinished'), ui.region('unfinished'));
    await ui.sees('tools broken', ui.region('tools'));

    rmSync(cell.path('plugins'), { recursive: true });
    await ui.press('Reload');
    await ui.sees(/Removed .*the table “Daily sales/);
    await ui.sees('Its state is kept until', ui.region('Removed by a reload'));
  });

  it('takes a dropped folder, and renames and moves a document', async () => {
    const desktop = new CellFolder();
    desktop.write('bills/2026/march.txt', 'rye');
    desktop.write('bills/.DS_Store', 'clutter');
    insertDocument(cell, 'largest', { size: 50 * 2 ** 20 });
    await cell.http.post('/api/projects', { name: 'Accounts' });
    const ui = await openConsole(cell, 'documents');
    await ui.sees('52.4 MB', ui.row('largest.txt'));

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
    await ui.fill('Name', 'March bill', ui.dialog);
    // These push its row off the page.
    for (const id of numbered('newer', 50)) insertDocument(cell, id, { created_at: 2 ** 32 });
    await ui.refresh();
    await ui.sees('52 documents');
    await ui.dialog.getByLabel('Project').selectOption({ label: 'Accounts' });
    await ui.press('Save');
    await ui.page.getByLabel('Filter by project').selectOption({ label: 'Accounts' });
    await ui.sees('Accounts', ui.row('March bill'));
    await ui.follow('Usage');
    await ui.page.goBack();
    await ui.sees(/^1 document$/);
    expect((await ui.download('Download March bill')).name).toBe('March bill.txt');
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

  it('looks back in the log, asks before it shortens it, and drops the deleted rows', async () => {
    await post(cell, ['yesterday']);
    await post(cell, ['in spring'], { timestamp: '2020-03-01T08:30:40Z' });
    await post(cell, ['today']);
    const ui = await openConsole(cell, 'log', { timezoneId: 'Europe/Berlin' });
    await ui.sees('Europe/Berlin');

    await ui.fill('Until', '2020-03-01T09:30');
    await ui.seesNo('today');
    await ui.sees('in spring');
    await ui.press('Back to live');
    await ui.sees('today');

    await ui.press('Retention');
    await ui.fill('Days', '90', ui.dialog);
    await ui.press('Save');
    await ui.sees('This removes 1 log row');
    expect((await cell.http.get('/api/logs/settings')).body.maxAgeDays).toBe('0');
    await ui.press('Save and remove');
    await ui.sees('Log rows are kept for 90 days.');
    await ui.seesNo('in spring');
  });

  it('plots and sums up usage', async () => {
    const run = { runtimeId: 'ollama', modelId: MARKUP, inputTokens: 1500 };
    await cell.http.post('/api/usage', [
      { ...run, costMicros: 2_500_000, finishedAt: '2020-03-01T12:00:00Z' },
      { ...run, costMicros: 8100, finishedAt: '2020-03-03T12:00:00Z' },
      { ...run, finishedAt: '2020-03-03T13:00:00Z' },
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
      '3',
      '4,500',
      'At least $2.51',
    ]);
    await ui.sees(`server’s time zone, ${new Intl.DateTimeFormat().resolvedOptions().timeZone}`);

    await ui.fill('Until', '2019-01-01');
    await ui.sees('“From” is after “Until”');
    expect(await ui.page.getByText('$2.51').count()).toBe(0);
  });

  it('searches all of the log, and repeats no row on the next page while new ones come', async () => {
    await post(cell, ['out of paper']);
    await post(cell, numbered('row ', 120));
    const ui = await openConsole(cell, 'log?since=2020-01-01T00:00');
    await ui.sees('row 70');

    await post(cell, numbered('new ', 10));
    await ui.press('Next');
    await ui.sees('row 20');
    expect(await ui.page.getByRole('log').locator('code').first().innerText()).toBe('row 69');

    await ui.fill('Search the log', 'PAPER');
    await ui.sees('out of paper');
  });

  it('finds a failed task, shows all that is known of it, and makes a project', async () => {
    const taskId = insertRow(cell, 'tasks', { title: 'Check prices', status: 'running' });
    insertRow(cell, 'tasks', { title: 'Check stock', status: 'completed' });
    insertRow(cell, 'tasks', { title: 'Order flour', status: 'failed' });
    await cell.http.patch(`/api/tasks/${taskId}`, { status: 'failed', failureReason: MARKUP });
    await post(cell, ['opened the list', 'supplier timed out'], { taskId });
    await post(cell, ['of another task']);
    await cell.http.post('/api/usage', { taskId, runtimeId: 'gemini', costMicros: 1_250_000 });
    await cell.http.upload('prices.txt', 'rye', { fields: { taskId } });
    const ui = await openConsole(cell, 'tasks');

    await ui.press('New project');
    await ui.fill('Name', 'Bakery', ui.dialog);
    await ui.press('Create');
    await ui.page.getByRole('option', { name: 'Bakery' }).waitFor({ state: 'attached' });
    await ui.fill('Search titles', 'check');
    await ui.page.getByLabel('Filter by status').selectOption('failed');
    await ui.sees('1 task,');
    await ui.follow('Check prices');

    await ui.sees(MARKUP, ui.page.getByRole('alert'));
    await ui.sees('$1.25');
    await ui.sees('prices.txt', ui.region('Documents'));
    await ui.sees('opened the list', ui.region('Log'));
    expect(await ui.page.getByText('of another task').count()).toBe(0);
    await ui.fill('Search its log', 'timed');
    await ui.seesNo('opened the list');
    await ui.sees('supplier timed out', ui.region('Log'));
  });
});
