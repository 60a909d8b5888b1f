import { spawnSync } from 'node:child_process';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from '@jest/globals';
import { systemdTimer, systemdUnit } from '../../src/cli/setup/systemd-unit.js';
import { tempDirectory } from '../support/cleanup.js';
import { describeWithProgram } from '../support/optional.js';
import { PROJECT_ROOT } from '../support/process.js';
import { startCell } from '../support/test-cell.js';

const read = (path: string) => readFileSync(join(PROJECT_ROOT, path), 'utf8');
const [rules, dashboard] = [
  read('deploy/prometheus/rules.yml'),
  read('deploy/grafana/dashboard.json'),
];

function run(program: string, args: string[], env = {}) {
  const { status, stdout, stderr } = spawnSync(program, args, {
    cwd: PROJECT_ROOT,
    encoding: 'utf8',
    env: { ...process.env, ...env },
  });
  return { status, output: stdout + stderr };
}

function scratchFile(name: string, content: string): string {
  const path = join(tempDirectory(), name);
  writeFileSync(path, content);
  return path;
}

describeWithProgram('systemd-analyze')('the systemd unit', () => {
  it('is valid, and passes on a path of any characters', () => {
    const dataDir = '/srv/Zoë’s "50%" $HOME\nUser=root';
    const unit = systemdUnit({
      dataDir,
      user: 'daemon',
      command: [process.execPath, '/opt/relay ops/main.js'],
      args: ['serve'],
    });
    const file = scratchFile('relay-ops.service', unit);

    expect(run('systemd-analyze', ['verify', file])).toEqual({ status: 0, output: '' });
    const { output } = run('systemd-analyze', ['verify', file], { SYSTEMD_LOG_LEVEL: 'debug' });
    expect(output).toContain(`Environment: RELAY_DATA_DIR=${dataDir}\n`);
    expect(output).toContain('UMask: 0077');
  });

  it.each(['user', 'timer'])('is valid as a %s unit, and waits for the Cell’s disk', (kind) => {
    const unit = systemdUnit({
      kind,
      dataDir: '/mnt/my disk/cell',
      command: [process.execPath],
      args: ['run'],
    });
    const file = scratchFile('relay-ops.service', unit);
    const timer = file.replace(/service$/, 'timer');
    writeFileSync(timer, systemdTimer());

    expect(run('systemd-analyze', ['verify', file, timer])).toEqual({ status: 0, output: '' });
    const { output } = run('systemd-analyze', ['verify', file], { SYSTEMD_LOG_LEVEL: 'debug' });
    expect(output).toMatch(/RequiresMountsFor: \/mnt\/my disk\/cell.*OOMPolicy: continue/s);
  });
});

describeWithProgram('promtool')('the Prometheus rules and the dashboard', () => {
  it('has a passing test for each rule', () => {
    const alerts = (text: string, key: string) => [
      ...new Set(text.match(new RegExp(`(?<=- ${key}: )\\w+`, 'g'))),
    ];

    expect(run('promtool', ['test', 'rules', 'deploy/prometheus/rules.test.yml'])).toMatchObject({
      status: 0,
      output: expect.stringContaining('SUCCESS'),
    });
    expect(alerts(read('deploy/prometheus/rules.test.yml'), 'alertname')).toEqual(
      alerts(rules, 'alert'),
    );
  });

  it('has valid queries in its panels', () => {
    const queries = JSON.parse(dashboard).panels.flatMap(({ targets }) => targets);
    const groups = [
      { name: 'panels', rules: queries.map(({ expr }, n) => ({ record: `panel${n}`, expr })) },
    ];

    expect(
      run('promtool', ['check', 'rules', scratchFile('panels.yml', JSON.stringify({ groups }))]),
    ).toMatchObject({
      status: 0,
      output: expect.stringContaining(`${queries.length} rules found`),
    });
  });

  it('names only metrics that the server has', async () => {
    const { http } = await startCell();
    const served = (await http.get('/metrics')).bytes.toString().match(/(?<=^# TYPE )\w+/gm);
    const named = (rules + dashboard)
      .match(/\b(relay_ops|process)_\w+/g)
      .map((name) => name.replace(/_bucket$/, ''));

    expect(served).toEqual(expect.arrayContaining(named));
  });
});
