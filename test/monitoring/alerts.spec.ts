import { execFile } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { promisify } from 'node:util';
import { describe, expect, it } from '@jest/globals';
import Database from 'better-sqlite3';
import { formatOfAddress, jobAlert, render } from '../../src/engine/alerts/alert.js';
import { call } from '../../src/engine/alerts/call.js';
import { opsSql } from '../snapshots/catalogue.js';
import { takeSnapshot } from '../snapshots/helpers.js';
import { CellFolder } from '../support/cell-folder.js';
import { eventually } from '../support/eventually.js';
import { outputOf } from '../support/printed.js';
import { PROJECT_ROOT } from '../support/process.js';
import { startCell } from '../support/test-cell.js';
import { receiver } from './receiver.js';

const failure = (message: string) =>
  jobAlert('local', { name: 'backup', enabled: true, failure: { message } });
const run = promisify(execFile);

describe('the format of an alert', () => {
  it.each([
    ['https://hooks.slack.com/services/T/B/x', 'slack'],
    ['https://discord.com/api/webhooks/1/x', 'discord'],
    ['https://ptb.discordapp.com/api/webhooks/1/x', 'discord'],
    ['https://discord.com/api/webhooks/1/x/slack', 'slack'],
    ['https://acme.webhook.office.com/webhookb2/x', 'teams'],
    ['https://prod-1.westeurope.logic.azure.com:443/workflows/x', 'teams'],
    ['https://x.environment.api.powerplatform.com/powerautomate/x', 'teams'],
    ['https://NTFY.sh/topic', 'ntfy'],
    ['https://notdiscord.com/hooks.slack.com', 'json'],
  ])('is told from %s', (address, format) => expect(formatOfAddress(address)).toBe(format));

  it('is what each service takes', () => {
    const sent = (format) => JSON.parse(render(failure('a & b'), format).body);
    const text = 'relay-ops (local): the scheduled backup failed: a & b';

    expect(sent('json')).toMatchObject({ event: 'failed', job: 'backup', error: 'a & b', text });
    expect(sent('slack')).toEqual({ text: text.replace('&', '&amp;'), mrkdwn: false });
    expect(sent('discord')).toEqual({ content: text, allowed_mentions: { parse: [] } });
    expect(sent('teams')).toMatchObject({
      type: 'message',
      attachments: [
        {
          contentType: 'application/vnd.microsoft.card.adaptive',
          content: { type: 'AdaptiveCard', body: [{ text }] },
        },
      ],
    });
    expect(render(failure('a & b'), 'ntfy')).toMatchObject({
      body: text,
      headers: { Priority: 'high' },
    });
  });

  it.each(['json', 'slack', 'discord', 'teams', 'ntfy'])(
    'lets a file’s name mention nobody in %s',
    (format) => {
      const { body } = render(
        failure('@everyone <!channel> <@U1> <at>Ann</at> [pay](https://x.example).txt'),
        format,
      );
      const shown = format === 'json' ? JSON.parse(body).text : body;

      expect(shown).toContain('everyone');
      expect(shown).not.toMatch(/@\w|<[!@a]|\]\(/);
    },
  );

  it('keeps a long error within the services’ limits', () => {
    const long = failure('🙂'.repeat(5000));

    expect(JSON.parse(render(long, 'discord').body).content.length).toBeLessThanOrEqual(2000);
    expect(Buffer.byteLength(render(long, 'ntfy').body)).toBeLessThanOrEqual(4096);
  });
});

describe('a call', () => {
  const message = render(failure('x'), 'json');

  it.each([301, 302, 307, 308])('stays a POST with its body after a %i', async (status) => {
    const { url, calls } = await receiver((nth) => (nth === 1 ? status : 200));

    await call(url.replace('//', '//user:50%@'), message);

    expect(calls[1]).toMatchObject({
      method: 'POST',
      url: '/moved',
      headers: { authorization: `Basic ${btoa('user:50%')}` },
      body: { error: 'x' },
    });
  });

  it('takes its credentials to no other server, and ends a circle of redirects', async () => {
    const other = await receiver(() => 301);
    const first = await receiver(() => 301, other.url);

    await expect(call(first.url.replace('//', '//user:secret@'), message)).rejects.toThrow(
      'more than 5 redirects',
    );
    expect(other.calls.map(({ headers }) => headers.authorization)).toEqual(
      Array(5).fill(undefined),
    );
  });

  it.each([
    ['slack', 200, 'ok'],
    ['teams', 200, '1'],
    ['teams', 202, ''],
    ['discord', 204, ''],
    ['ntfy', 200, '{"id":"x","event":"message"}'],
    ['json', 200, 'Thank you'],
  ])('to %s has arrived on %i %j', async (format, status, answer) => {
    const { url } = await receiver(() => status, undefined, answer);
    await expect(call(url, render(failure('x'), format))).resolves.toBeUndefined();
  });

  it.each([
    ['slack', 302, '', 'HTTP 302, a redirect that means the address is unknown'],
    ['slack', 303, '', 'HTTP 303'],
    ['slack', 200, '{"ok":false}', 'it answered "{"ok":false}"'],
    ['ntfy', 200, '<!doctype html>', 'it answered with a web page'],
    ['teams', 200, 'HTTP error 429\nfor s3cret-hook', 'it answered "HTTP error 429 for …"'],
  ])('to %s has not arrived on %i %j', async (format, status, answer, cause) => {
    const { url, calls } = await receiver((nth) => (nth === 1 ? status : 200), '/', answer);
    await expect(call(`${url}/s3cret-hook`, render(failure('x'), format))).rejects.toThrow(cause);
    expect(calls).toHaveLength(1);
  });

  it('follows a chat server that has moved', async () => {
    const moved = await receiver(() => 200, undefined, 'ok');
    await call((await receiver(() => 308, moved.url)).url, render(failure('x'), 'slack'));
    expect(moved.calls).toHaveLength(1);
  });

  it('times out, however often memory is collected', async () => {
    const { url } = await receiver(() => undefined);
    const script = `const { call } = await import('./dist/src/engine/alerts/call.js');
      const collector = setInterval(gc, 500);
      await call('${url}', undefined, new AbortController().signal).catch(({ message }) => console.log(message));
      clearInterval(collector);`;

    const { stdout } = await run(
      process.execPath,
      ['--expose-gc', '--input-type=module', '-e', script],
      {
        cwd: PROJECT_ROOT,
        timeout: 60_000,
      },
    );

    expect(stdout).toBe('no answer within 10 seconds\n');
  });
});

describe('trouble with the monitoring itself', () => {
  const reasonOf = async (cell, wanted: string) =>
    (await cell.http.get('/api/snapshots/status')).body.reasons.find(({ code }) => code === wanted);

  it('is a reason while alerts do not arrive', async () => {
    let status = 404;
    const { url } = await receiver(() => status);
    const cell = await startCell({ RELAY_ALERT_URL: url });
    await eventually(() =>
      expect(opsSql(cell, "SELECT 1 FROM state WHERE key = 'alerts.told'")).toHaveLength(1),
    );
    await takeSnapshot(cell);

    await eventually(async () =>
      expect((await reasonOf(cell, 'ALERT_NOT_DELIVERED')).message).toContain('HTTP 404'),
    );
    status = 200;
    await cell.http.post('/api/alerts/test');
    expect(await reasonOf(cell, 'ALERT_NOT_DELIVERED')).toBeUndefined();

    status = 404;
    await cell.http.post('/api/alerts/test');
    expect(await reasonOf(cell, 'ALERT_NOT_DELIVERED')).toBeDefined();
    await cell.restart({ RELAY_ALERT_URL: undefined });
    await eventually(async () =>
      expect(await reasonOf(cell, 'ALERT_NOT_DELIVERED')).toBeUndefined(),
    );
  });

  it('alerts of a damaged relay-ops.db, at the address that was stored in it', async () => {
    const [cell, { url, calls }] = [await startCell(), await receiver()];
    await takeSnapshot(cell);
    // Release 0.1.0 stored the address only here.
    opsSql(cell, `INSERT INTO state VALUES ('alerts.address', '{"url":"${url}"}')`);
    await cell.restart();
    await eventually(() => cell.read('.relay-ops/alert-address.json'));
    await cell.stop();
    cell.write('relay-ops.db', 'x'.repeat(8192));

    await cell.start();

    await eventually(() =>
      expect(calls.at(-1).body).toMatchObject({
        verdict: 'at_risk',
        previousVerdict: null,
        text: expect.stringContaining('relay-ops.db was damaged'),
      }),
    );
    const { message } = await reasonOf(cell, 'CATALOGUE_DAMAGED');
    await run('sh', ['-c', message.split('run: ')[1]]);
    expect(await reasonOf(cell, 'CATALOGUE_DAMAGED')).toBeUndefined();
  });

  it('alerts of a relay-ops.db that is damaged under a running server', async () => {
    const [cell, { url, calls }] = [new CellFolder(), await receiver()];
    await cell.serve({ RELAY_ALERT_URL: url });

    const db = new Database(cell.path('relay-ops.db')).unsafeMode();
    db.exec(`PRAGMA writable_schema = ON;
      UPDATE sqlite_schema SET rootpage = 99999 WHERE name = 'state';
      PRAGMA schema_version = 99`);
    db.close();

    await eventually(() => expect(calls.at(-1).body.text).toContain('relay-ops.db is damaged'));
  });
});

describe('getting alerted', () => {
  it('works as the manual says, and tells of each change of the verdict once', async () => {
    const [cell, { url, calls }] = [await startCell(), await receiver()];
    expect((await cell.http.post('/api/alerts/test')).body.code).toBe('ALERTS_NOT_SET_UP');
    const [, commands] = /```sh\n(.*?)```/s.exec(
      readFileSync(`${PROJECT_ROOT}docs/alerts.md`, 'utf8'),
    );

    await outputOf(commands.replace(/https:[^\s']+/, url), { RELAY_DATA_DIR: cell.root });

    expect(calls).toMatchObject([{ body: { event: 'test', cellId: 'local' } }]);
    expect((await cell.http.get('/api/alerts')).body).toEqual({
      configured: true,
      format: 'json',
      heartbeatConfigured: false,
    });

    const verdicts = () =>
      calls.slice(1).map(({ body }) => `${body.previousVerdict} ${body.verdict}`);
    const told = (verdict: string) =>
      eventually(() =>
        expect(
          opsSql(
            cell,
            "SELECT value ->> 'verdict' AS verdict FROM state WHERE key = 'alerts.told'",
          ),
        ).toEqual([{ verdict }]),
      );
    await told('unprotected');
    const { id } = await takeSnapshot(cell);
    await told('at_risk');
    await cell.restart();
    await cell.http.put('/api/snapshots/settings', { enabled: true, interval: '0 0 29 2 *' });
    await told('protected');

    expect(verdicts()).toEqual(['unprotected at_risk', 'at_risk protected']);
    expect(calls[1].body).toMatchObject({
      reasons: [{ code: 'SCHEDULE_OFF' }],
      text: 'relay-ops (local): the Cell is now at risk. Scheduled backups are off.',
    });
    for (const path of [`/api/snapshots/${id}`, '/api/audit'])
      expect((await cell.http.get(path)).bytes.toString()).not.toContain(url);

    const overriding = await receiver(() => 404);
    await cell.restart({ RELAY_ALERT_URL: overriding.url, RELAY_ALERT_FORMAT: 'Discord' });
    expect(await cell.http.post('/api/alerts/test')).toMatchObject({
      status: 500,
      body: { code: 'ALERT_NOT_DELIVERED', detail: 'HTTP 404. It was sent in the format discord.' },
    });
    expect(overriding.calls[0].body).toHaveProperty('content');
  });

  it('can be tried before there is a Cell', async () => {
    const { url, calls } = await receiver();

    const { code } = await new CellFolder().run(['alert', 'test'], {
      RELAY_ALERT_URL: url,
      RELAY_ALERT_FORMAT: 'ntfy',
    });

    expect([code, calls.map(({ body }) => body)]).toEqual([
      0,
      [expect.stringContaining('this is a test')],
    ]);
  });
});
