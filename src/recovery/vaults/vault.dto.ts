import { ApiPropertyOptional, PickType } from '@nestjs/swagger';
import { IsBoolean, ValidateBy } from 'class-validator';
import type {
  ChainView,
  CheckReport,
  PointView,
  Pruned,
  PushReport,
  VaultView,
} from '../../engine/offsite/index.js';
import type { ReasonCode } from '../../engine/policy/remedies.js';
import { parseShare, SHARE_RULE } from '../../engine/policy/vault-amounts.js';
import { MayBeOmitted } from '../../platform/http/validation.js';
import { RetentionPlanDto } from '../../platform/scheduling/retention.dto.js';

class VaultNoteDto {
  /** @example "VAULT_KEY_UNPROVED" */
  code!: ReasonCode;
  message!: string;
}

class NewestPointDto {
  /** @example "3f9a1c0e5b7d2a64" */
  id!: string;
  createdAt!: Date;
}

class LastPushDto {
  at!: Date;
  uploadedBytes!: number;
}

class LastCheckDto {
  at!: Date;
  ok!: boolean;
}

class VaultDto implements VaultView {
  /** @example "offsite" */
  name!: string;
  /** @example "s3://backups/cell" */
  destination!: string | null;
  /** Of its recipients. */
  keyFingerprint!: string | null;
  /** A drill has restored a point with an identity for these recipients. */
  keyProved!: boolean;
  appendOnly!: boolean;
  enabled!: boolean;
  /** Of this Cell, as last seen. */
  pointCount!: number;
  newestPoint!: NewestPointDto | null;

  /**
   * How much work the loss of this host would cost at most. Null while the vault has nothing of the
   * Cell.
   */
  lagSeconds!: number | null;
  /** It has a copy of the Cell, on another disk or host. */
  survivesDiskLoss!: boolean;
  storedBytes!: number | null;
  /** Pruning frees no space. Null if unknown. */
  versioned!: boolean | null;
  lastPush!: LastPushDto | null;
  lastCheck!: LastCheckDto | null;
  /** Why it puts the Cell at risk. */
  reasons!: VaultNoteDto[];
  advice!: VaultNoteDto[];
}

export class VaultListDto {
  vaults!: VaultDto[];
}

class PointDto extends NewestPointDto implements PointView {
  /** The order of the points of one line. */
  sequence!: number;
  /** The number of the take-over after which it was stored, and 0 before any. */
  writer!: number;
  /** By the destination’s clock. */
  storedAt!: Date;
  sizeBytes!: number | null;
  /** The same for a Cell and for all that were recovered from it. */
  line!: string;
  /** Only points of its own line are pruned by a Cell. */
  own!: boolean | null;
  /** All its objects are there, and none is known to be damaged. */
  whole!: boolean;
}

class ChainDto extends PickType(PointDto, ['id', 'line', 'writer', 'whole']) implements ChainView {
  from!: Date;
  /** The time of its last moment. */
  to!: Date;
}

export class PointListDto {
  /** This Cell’s first, newest first. */
  points!: PointDto[];
  /** The stretches of the timeline that it holds. */
  chains!: ChainDto[];
  warnings!: string[];
}

export class PushRequestDto {
  /** Go on although the earlier points are gone. */
  @MayBeOmitted()
  @IsBoolean()
  allowEmptyDestination?: boolean;
}

export class PushDto extends NewestPointDto implements PushReport {
  vault!: string;
  sequence!: number;
  snapshotId!: string;
  sizeBytes!: number;
  uploadedBytes!: number;
  uploadedObjects!: number;
  objectCount!: number;
  warnings!: string[];
}

export class CheckRequestDto {
  /**
   * Also download objects and compare their hashes: all, or a share such as "10%".
   * @example true
   */
  @ApiPropertyOptional({ oneOf: [{ type: 'boolean' }, { type: 'string' }] })
  @MayBeOmitted()
  @ValidateBy({
    name: 'isShare',
    validator: {
      validate: (value) => parseShare(value) !== undefined,
      defaultMessage: () => `$property must be ${SHARE_RULE}`,
    },
  })
  readData?: boolean | string;
}

class VaultProblemDto {
  code!: string;
  message!: string;
  /** The ids of the points that it spoils. */
  points!: string[];
}

export class VaultCheckDto implements CheckReport {
  ok!: boolean;
  problems!: VaultProblemDto[];
  pointCount!: number;
  objectCount!: number;
  downloadedBytes!: number;
  /** Always null: a drill needs an identity. */
  drilled!: string | null;
}

export class VaultPruneDto extends RetentionPlanDto implements Pruned {
  dryRun!: boolean;
  removedObjects!: number;
  freedBytes!: number;
  warnings!: string[];
}

export class PruneRequestDto {
  @MayBeOmitted()
  @IsBoolean()
  dryRun?: boolean;
}
