import { existsSync, rmSync } from 'node:fs';
import { expect, it } from '@jest/globals';
import { eventually } from '../support/eventually.js';
import { startCell } from '../support/test-cell.js';
import { describeInChromium, openConsole } from './browser.js';

describeInChromium('the timeline in the console', () => {
  it('is switched on, shows an accident and a gap, and goes back to just before', async () => {
    const cell = await startCell();
    cell.write('outputs/report.txt', 'kept');
    const ui = await openConsole(cell, 'timeline', { timezoneId: 'Asia/Kolkata' });
    const ranges = async () => (await cell.http.get('/api/timeline')).body.ranges;
    const record = (enabled) => cell.http.put('/api/timeline/settings', { enabled });

    await ui.page.getByRole('switch', { name: 'Record every change' }).check();
    await ui.press('Save');
    await ui.sees('Choose a time');
    // The accident must not fall into the first second, which has no time before it.
    await eventually(async () => {
      const [{ from, to }] = await ranges();
      expect(Date.parse(to) - Date.parse(from)).toBeGreaterThan(1000);
    });
    rmSync(cell.path('outputs/report.txt'));
    await ui.row('1 file removed').waitFor();
    await record(false);
    await record(true);
    await ui.sees('With 1 gap');
    await ui.page.locator('svg .gap').first().waitFor();

    await ui.fill('Go back to', '2001-01-01T12:00:01');
    await ui.sees('That time was not recorded');
    await ui.press('Just before this', ui.row('1 file removed'));
    await ui.press('Preview the restore');
    await ui.sees('outputs/report.txt', ui.dialog);
    expect(existsSync(cell.path('outputs/report.txt'))).toBe(false);
    await ui.press('Restore now');
    await ui.sees('It is live now');
    expect(cell.read('outputs/report.txt')).toBe('kept');
  });
});
