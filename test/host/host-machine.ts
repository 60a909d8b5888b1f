import { execFileSync } from 'node:child_process';
import { chmodSync, chownSync, mkdirSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { describe } from '@jest/globals';
import { CellFolder } from '../support/cell-folder.js';
import { describeWithProgram } from '../support/optional.js';
import { BUILT_COMMAND } from '../support/process.js';
import { mayMount } from '../support/programs.js';

/** Neither of these has a passwd entry. */
export const [OWNER, SUPERVISOR] = [10001, 10002];

/** It takes root, the right to mount, and a checkout whose files other users may read. */
export const describeAsRoot = (...programs: string[]) =>
  process.getuid?.() === 0 && mayMount() && statSync(BUILT_COMMAND).mode & 0o004
    ? describeWithProgram(...programs)
    : describe.skip;

/** A machine with the folders, owners and modes of a Relay Host. */
export class HostMachine extends CellFolder {
  readonly cells = this.path('home/relay/.relay-host/cells');
  readonly variables = {
    HOME: this.path('root'),
    XDG_CONFIG_HOME: this.path('root/.config'),
    RELAY_SYSTEM_CONFIG_DIR: this.path('etc/relay-ops'),
  };

  constructor() {
    super();
    chmodSync(this.root, 0o755);
    for (const folder of ['home/relay', 'root', 'var/lib/node_exporter'])
      mkdirSync(this.path(folder), { recursive: true });
    chownSync(this.path('home/relay'), SUPERVISOR, SUPERVISOR);
    chmodSync(this.path('root'), 0o700);
  }

  cell = (name: string) => new CellFolder(join(this.cells, name, 'data'));

  /** Copies `model` to where the supervisor would make the Cell. */
  addCell(name: string, model: CellFolder): CellFolder {
    const cell = this.cell(name);
    mkdirSync(cell.root, { recursive: true, mode: 0o700 });
    execFileSync('cp', [model.path('relay.db'), cell.root]);
    cell.write('uploads/lease.txt', `the lease of ${name}`);
    cell.write('.keyfile', name.padEnd(32, '.'));
    execFileSync('chown', ['-R', `${OWNER}:${OWNER}`, cell.root]);
    for (const folder of ['../../..', '../..', '..'])
      chownSync(cell.path(folder), SUPERVISOR, SUPERVISOR);
    return cell;
  }
}

/** Lists what lies in `folders` and is not the owner's. */
export const strangersIn = (...folders: string[]) =>
  execFileSync('find', [...folders, '!', '-uid', `${OWNER}`], { encoding: 'utf8' });

/**
 * A script that starts an instance of `unit` as systemd would, with the mounts, variables and
 * capabilities that the unit names. It takes the place of systemd, which no test can run.
 */
export function scriptFor(unit: string, instance: string, command?: string): string {
  const values = (setting: string) =>
    [...unit.matchAll(new RegExp(`^${setting}=-?(.*)`, 'gm'))].map(([, value]) =>
      value.replaceAll('%i', instance),
    );
  const binds = [...values('BindReadOnlyPaths'), ...values('BindPaths')];
  const hidden = values('TemporaryFileSystem').map((value) => value.replace(/:ro$/, ''));
  const [capabilities] = values('CapabilityBoundingSet');
  const [start] = values('ExecStart');
  return [
    'set -ae; umask 022; cd /',
    ...values('Environment'),
    ...values('EnvironmentFile').map((file) => `[ ! -f ${file} ] || . ${file}`),
    'PATH=/usr/bin:/bin',
    ...binds.map((path, at) => `exec ${at + 3}< ${path}`),
    ...[...hidden, ...(values('PrivateTmp')[0] === 'true' ? ['/tmp'] : [])].map(
      (folder) => `mount -t tmpfs -o mode=${folder === '/tmp' ? 1777 : 755} tmpfs ${folder}`,
    ),
    ...binds.map(
      (path, at) =>
        `if [ -d /proc/self/fd/${at + 3} ]; then mkdir -p ${path}; else mkdir -p $(dirname ${path}); touch ${path}; fi
        mount --no-canonicalize --rbind /proc/self/fd/${at + 3} ${path}; exec ${at + 3}<&-`,
    ),
    ...values('InaccessiblePaths').map((path) => `mount -t tmpfs -o mode=000 tmpfs ${path}`),
    `exec setpriv --no-new-privs --bounding-set=-all,${capabilities.toLowerCase().replaceAll('cap_', '+').replaceAll(' ', ',')} ${command ? start.replace('run --follow', command) : start}`,
  ].join('\n');
}
