import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { INCLUDED_DIRS } from '../src/engine/base/cell-layout.js';
import { run } from './measure.js';

const presentDirectories = (root: string) =>
  INCLUDED_DIRS.filter((name) => existsSync(join(root, name)));

/** Another repository than a local one, and the variables that restic needs to reach it. */
interface Remote {
  repository: string;
  variables: Record<string, string | undefined>;
}

/** restic with its default settings. Its cache, and by default its repository, are in `directory`. */
export class Restic {
  readonly repository: string;

  constructor(
    private readonly directory: string,
    private readonly remote?: Remote,
  ) {
    this.repository = remote?.repository ?? join(directory, 'repository');
  }

  async init(): Promise<void> {
    await this.restic(['init']);
  }

  /** Resolves with the new snapshot's id. */
  async backUp(root: string): Promise<string> {
    const summary = await this.restic(
      ['backup', '--json', 'relay.db', ...presentDirectories(root)],
      root,
    );
    return (JSON.parse(summary) as { snapshot_id: string }).snapshot_id;
  }

  /** Over existing files, it skips those whose size and time match, and deletes the surplus. */
  async restore(id: string, target: string): Promise<void> {
    await this.restic(['restore', id, '--target', target, '--overwrite', 'if-changed', '--delete']);
  }

  async restoreOnly(id: string, target: string, paths: string[]): Promise<void> {
    const includes = paths.flatMap((path) => ['--include', `/${path}`]);
    await this.restic(['restore', id, '--target', target, ...includes]);
  }

  /** Removes all but the newest `count` snapshots, and the data that only they held. */
  async keepLast(count: number): Promise<void> {
    await this.restic(['forget', '--keep-last', String(count), '--prune']);
  }

  private async restic(args: string[], cwd?: string): Promise<string> {
    const settings = {
      ...this.remote?.variables,
      RESTIC_REPOSITORY: this.repository,
      RESTIC_PASSWORD: 'bench',
      RESTIC_CACHE_DIR: join(this.directory, 'cache'),
    };
    return (
      await run('restic', ['--quiet', ...args], { cwd, env: { ...process.env, ...settings } })
    ).stdout;
  }
}
