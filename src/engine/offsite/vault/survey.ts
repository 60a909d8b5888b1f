import { Holdings } from './holdings.js';
import { listPoints, type Point, readPoints, type Shelf } from './points.js';
import type { Session } from './session.js';
import type { VaultKey } from './vault-key.js';

/** A vault's points and objects, as they were listed. */
export class Survey {
  readonly takenAt = Date.now();

  private constructor(
    private readonly session: Session,
    readonly points: Point[],
    readonly chains: Point[],
    readonly holdings: Holdings,
  ) {}

  /** Points before objects, since a push writes them the other way round. */
  static async take(session: Session, earlier?: Survey): Promise<Survey> {
    session.progress.begin('listing');
    const known = new Map(earlier?.all.map((point) => [point.name, point]));
    const read = async (shelf: Shelf) => {
      const listed = await listPoints(session, shelf);
      const fresh = await readPoints(
        session,
        listed.filter(({ name }) => !known.has(name)),
      );
      for (const point of fresh) known.set(point.name, point);
      return listed.flatMap(({ name }) => known.get(name) ?? []);
    };
    const [points, chains] = [await read('points/'), await read('chains/')];
    return new Survey(session, points, chains, await Holdings.of(session));
  }

  get all(): Point[] {
    return [...this.points, ...this.chains];
  }

  without(removed: Point[]): Survey {
    const isLeft = (point: Point) => !removed.some(({ name }) => name === point.name);
    return new Survey(
      this.session,
      this.points.filter(isLeft),
      this.chains.filter(isLeft),
      this.holdings,
    );
  }

  /** The session's key, if the point was made with it. */
  keyOf({ summary }: Point): VaultKey | undefined {
    const { key } = this.session;
    return summary?.key === key?.fingerprint ? key : undefined;
  }

  /** As far as names and sizes tell. */
  isWhole(point: Point): boolean {
    const key = this.keyOf(point);
    return (
      point.summary?.objects.every((id) => this.holdings.plausible(id, key).length > 0) ?? false
    );
  }

  /** The ids of the objects that some point needs. Undefined if one cannot be read, and so might need any. */
  neededObjects(): Set<string> | undefined {
    if (this.all.some(({ fault }) => fault)) return undefined;
    return new Set(this.all.flatMap(({ summary }) => summary?.objects ?? []));
  }
}
