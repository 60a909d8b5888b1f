import { Injectable } from '@nestjs/common';
import { Snapshots } from '../../engine/facade/snapshots.js';

@Injectable()
export class VerificationService {
  constructor(private readonly snapshots: Snapshots) {}

  verify(id: string) {
    return this.snapshots.verify(id);
  }
}
