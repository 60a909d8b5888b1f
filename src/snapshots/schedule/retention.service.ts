import { Injectable } from '@nestjs/common';
import { Snapshots } from '../../engine/facade/snapshots.js';

@Injectable()
export class RetentionService {
  constructor(private readonly snapshots: Snapshots) {}

  async discardIfSpare(id: string): Promise<boolean> {
    const spare = (await this.snapshots.list()).snapshotCount > 1;
    if (spare) await this.snapshots.delete(id);
    return spare;
  }
}
