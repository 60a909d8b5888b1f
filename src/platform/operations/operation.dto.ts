import { ApiProperty } from '@nestjs/swagger';
import { type Phase, PHASES } from '../../engine/progress.js';

export const OPERATION_KINDS = [
  'snapshot',
  'restore',
  'snapshot-verify',
  'snapshot-import',
  'bundle',
  'bundle-verify',
  'bundle-drill',
  'bundle-prune',
  'vault-push',
  'vault-check',
  'vault-prune',
  'vault-fetch',
] as const;
export type OperationKind = (typeof OPERATION_KINDS)[number];

const STATUSES = ['running', 'completed', 'failed'] as const;

export class OperationDto {
  @ApiProperty({ format: 'uuid' })
  id!: string;

  @ApiProperty({ enum: OPERATION_KINDS })
  kind!: OperationKind;

  @ApiProperty({ type: String, nullable: true, description: 'A snapshot’s id or a bundle’s name.' })
  subject!: string | null;

  @ApiProperty({ enum: STATUSES })
  status!: (typeof STATUSES)[number];

  @ApiProperty({ enum: PHASES })
  phase!: Phase;

  @ApiProperty({ description: 'Within the current phase.' })
  bytesDone!: number;

  @ApiProperty({ description: 'Of the current phase; 0 where it is not known.' })
  bytesTotal!: number;

  @ApiProperty()
  startedAt!: Date;

  @ApiProperty()
  durationMs!: number;

  @ApiProperty({ type: String, nullable: true })
  error!: string | null;
}

export class OperationListDto {
  @ApiProperty({ type: [OperationDto], description: 'Running ones first, then the last 50.' })
  operations!: OperationDto[];
}
