import { mkdir, readdir, readFile, unlink, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import type { CellLayout } from '../../base/cell-layout.js';
import type { ListedPoint } from './points.js';

/**
 * This host's copies of the points in a bucket. Each prune and each check needs every point, and
 * downloading them each time would cost many times the vault's size a month.
 *
 * A copy stands in for a point only while the listing shows the same size and time, and its reader
 * checks it against the hash in the point's name. So nothing here has to be durable, and a copy that
 * cannot be read or written only costs a download.
 */
export class PointCache {
  private constructor(
    private readonly folder: string,
    private readonly isDue?: (id: string) => boolean,
  ) {}

  /** @param isDue Whether the stored point is to be read although there is a copy. */
  static of({ state }: CellLayout, vault: string, isDue?: (id: string) => boolean): PointCache {
    return new PointCache(join(state, 'vault-points', vault), isDue);
  }

  async read(point: ListedPoint): Promise<Buffer | undefined> {
    const path = this.pathOf(point);
    if (!path) return undefined;
    // If the stored point turns out damaged, no copy may hide that from the next check.
    return this.isDue?.(point.id) ? remove(path) : readFile(path).catch(() => undefined);
  }

  async write(point: ListedPoint, bytes: Buffer): Promise<void> {
    const path = this.pathOf(point);
    if (!path) return;
    await remove(path);
    await mkdir(this.folder, { recursive: true, mode: 0o700 })
      .then(() => writeFile(path, bytes, { flag: 'wx' }))
      .catch(() => undefined);
  }

  async keepOnly(points: ListedPoint[]): Promise<void> {
    const wanted = new Set(points.map((point) => this.pathOf(point)));
    for (const name of await readdir(this.folder).catch(() => [])) {
      const path = join(this.folder, name);
      if (!wanted.has(path)) await remove(path);
    }
  }

  private pathOf({ id, version }: ListedPoint): string | undefined {
    return version && join(this.folder, `${id}-${version}`);
  }
}

const remove = (path: string) =>
  unlink(path).then(
    () => undefined,
    () => undefined,
  );
