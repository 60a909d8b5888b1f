import { ApiProperty, ApiPropertyOptional } from '@nestjs/swagger';
import { IsString } from 'class-validator';
import type { ListedBundle } from '../engine/offsite/bundle/list-bundles.js';
import { ApiInteger, ApiNullable } from '../platform/http/response-fields.js';
import { ReceiptDto } from './receipt.dto.js';

const SOURCES = ['environment', 'none'] as const;

export class RecoveryStatusDto {
  @ApiProperty()
  destinationConfigured!: boolean;

  @ApiProperty()
  keyConfigured!: boolean;

  @ApiProperty({ enum: SOURCES })
  destinationSource!: (typeof SOURCES)[number];

  @ApiProperty({ enum: SOURCES })
  keySource!: (typeof SOURCES)[number];

  @ApiProperty({ type: ReceiptDto, nullable: true })
  latest!: ReceiptDto | null;

  @ApiProperty({ type: [ReceiptDto], description: 'The newest 20, newest first.' })
  receipts!: ReceiptDto[];
}

export class BundleChoiceDto {
  @ApiProperty({
    description: 'A name from `GET /api/recovery/bundles`.',
    example:
      'relay-local-2027-01-04T03-00-00-000Z-7d1c1f0e-52a4-4c0b-9f55-0b6f3c2a9e11.relay-recovery',
  })
  @IsString()
  bundleFile!: string;
}

export class ReceiptResponseDto {
  @ApiProperty()
  receipt!: ReceiptDto;
}

export class CreatedBundleDto extends ReceiptResponseDto {
  @ApiPropertyOptional({ type: [String], description: 'Those of its snapshot, if it has any.' })
  warnings?: string[];
}

export class BundleDto implements ListedBundle {
  @ApiProperty()
  bundleFile!: string;

  @ApiProperty()
  cellId!: string;

  @ApiProperty({ format: 'date-time' })
  createdAt!: string;

  @ApiProperty()
  snapshotId!: string;

  @ApiInteger()
  sizeBytes!: number;

  @ApiProperty({ description: 'It has the receipt that says it was read back when it was made.' })
  verified!: boolean;

  @ApiNullable('string', 'From that receipt.')
  bundleSha256!: string | null;

  @ApiNullable('string', 'From that receipt.')
  keyFingerprint!: string | null;
}

export class BundleListDto {
  @ApiProperty({ type: [BundleDto], description: 'Newest first.' })
  bundles!: BundleDto[];
}
