import { ApiProperty } from '@nestjs/swagger';
import { type KeeperKind, KEEPERS } from '../engine/policy/jobs.js';
import type { ReasonCode } from '../engine/policy/remedies.js';
import type { Verdict } from '../engine/policy/verdict.js';
import type { Status } from '../engine/protection.js';
import { UncoveredDto } from '../platform/http/uncovered.dto.js';

export class ReasonDto {
  /** @example "SCHEDULE_OFF" */
  code!: ReasonCode;
  /** @example "Scheduled backups are off." */
  message!: string;
}

class LastSuccessDto {
  id!: string;
  at!: Date;
  ageSeconds!: number;
}

class LastErrorDto {
  at!: Date;
  message!: string;
}

class LastVerificationDto {
  snapshotId!: string;
  at!: Date;
  ok!: boolean;
}

class OffsiteDto {
  /** Whether a destination and a key are set. */
  configured!: boolean;
  scheduled!: boolean;
  lastBundleAt!: Date | null;
  lastDrillAt!: Date | null;
  nextRunAt!: Date | null;
  lastError!: LastErrorDto | null;
  /** Of the key in use, if that is usable. */
  keyFingerprint!: string | null;
  /** Other keys of stored bundles, until acknowledged. */
  previousKeyFingerprints!: string[];
}

class DiskDto {
  freeBytes!: number;
  totalBytes!: number;
}

export class StatusDto implements Status {
  /**
   * The Cell’s id, which is `local` unless RELAY_CELL_ID gives another.
   * @example "customer-a"
   */
  cellId!: string;

  /** The Cell’s directory, as a command on its host names it. */
  dataDir!: string;

  /** What runs the schedules: the server, `run --follow`, or `run` from a timer. */
  @ApiProperty({ type: String, enum: [...KEEPERS, null], nullable: true })
  keptBy!: KeeperKind | null;

  verdict!: Verdict;
  /** A copy of the Cell is known to lie on another disk or host. */
  survivesDiskLoss!: boolean;
  /** Why the Cell is not protected; empty if it is. */
  reasons!: ReasonDto[];
  /** What could be better, without changing the verdict. */
  advice!: ReasonDto[];
  /** Top-level links to folders outside the Cell, which no snapshot follows. */
  uncovered!: UncoveredDto[];
  /** The newest good snapshot of this Cell that is no safety snapshot. */
  lastSuccess!: LastSuccessDto | null;
  /** Null while scheduled backups are off. */
  nextRunAt!: Date | null;
  /** A failure that no success has followed. */
  lastError!: LastErrorDto | null;
  lastVerification!: LastVerificationDto | null;
  offsite!: OffsiteDto;
  /** Of the volume that holds the snapshots. */
  disk!: DiskDto;
  /** Whether seed and clear are open. */
  dataOperationsAllowed!: boolean;
}
