import { cpSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from '@jest/globals';
import { manifest } from '../plugins/example-plugin.js';
import { PROJECT_ROOT } from '../support/process.js';
import { startCell } from '../support/test-cell.js';
import { describeInChromium, MARKUP, openConsole } from './browser.js';

describeInChromium('a Cell’s content in the console', () => {
  it('takes dropped files, then searches, shows, downloads and deletes them', async () => {
    const cell = await startCell();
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
    const cell = await startCell();
    for (let number = 100; number < 160; number++) cell.write(`outputs/${number}.txt`, 'x');
    const { body: snapshot } = await cell.http.post('/api/snapshots');
    const ui = await openConsole(cell, `snapshots/${snapshot.id}`);

    await ui.press('Next');
    await ui.sees('outputs/159.txt');
    expect(await ui.row('outputs/').count()).toBe(10);

    await ui.fill('Search paths', '100');
    await ui.sees('outputs/100.txt');
  });

  it('follows, filters and pauses the log, and resumes after a restart', async () => {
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

    await ui.fill('Text in these rows', 'PAPER');
    await ui.seesNo(MARKUP);
    await ui.fill('Text in these rows', '');
    await ui.fill('Exact event', 'message');
    await ui.seesNo('out of paper');

    await ui.press('Pause');
    await log('message', 'while paused');
    const { port } = new URL(cell.http.url);
    await cell.stop();
    await ui.sees('The server cannot be reached');
    await cell.start({ PORT: port });
    await log('message', 'after the restart');
    await ui.seesNo('The server cannot be reached');
    expect(await payloads()).toEqual([MARKUP]);

    await ui.press('Resume');
    await ui.sees('after the restart');
    expect(await payloads()).toEqual(['after the restart', 'while paused', MARKUP]);
  });

  it('lists plugins with their errors', async () => {
    const cell = await startCell();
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

    await ui.sees('tables/bad.yaml', ui.region('Bakery kit'));
    expect(await ui.region('unfinished').getByRole('alert').innerText()).toMatch(
      /plugin.yaml\s+The file is missing\s+Add it/,
    );
    await ui.sees(cell.path('plugins/unfinished'), ui.region('unfinished'));
    await ui.sees('tools broken', ui.region('tools'));
  });
});
