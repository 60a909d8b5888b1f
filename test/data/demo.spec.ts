import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { describe, expect, it } from '@jest/globals';
import { cleanUp } from '../support/cleanup.js';
import { eventually } from '../support/eventually.js';
import { Http } from '../support/http.js';
import { PROJECT_ROOT } from '../support/process.js';

describe('npm run demo', () => {
  it('serves a seeded Cell with snapshots, and deletes it when stopped', async () => {
    const demo = spawn(process.execPath, ['--import', 'tsx', 'scripts/demo.ts'], {
      cwd: PROJECT_ROOT,
    });
    cleanUp(() => demo.kill());
    let output = '';
    demo.stdout.setEncoding('utf8').on('data', (text) => (output += text));

    await eventually(() => expect(output).toContain('Ctrl-C'));
    const [, url, root] = /Console +(\S+)\/\n.*Files +([^\n]+)/s.exec(output);
    const http = new Http(url);
    expect((await http.get('/api/snapshots')).body.snapshotCount).toBe(3);
    expect((await http.get('/api/projects/bike-workshop')).status).toBe(200);
    expect((await http.get('/api/plugins/bakery-kit')).status).toBe(200);

    demo.kill('SIGINT');
    expect([await once(demo, 'close'), existsSync(root)]).toEqual([[0, null], false]);
  });
});
