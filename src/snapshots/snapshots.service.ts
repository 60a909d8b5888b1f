import { Injectable } from '@nestjs/common';
import { Snapshots } from '../engine/facade/snapshots.js';

@Injectable()
export class SnapshotsService {
  constructor(private readonly snapshots: Snapshots) {}

  create(label: string, type: 'auto') {
    return this.snapshots.create({ label, type, purpose: 'bundle' });
  }

  using<T>(id: string, work: (folder: string) => Promise<T>): Promise<T> {
    return this.snapshots.using(id, work);
  }
}
