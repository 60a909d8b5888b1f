import { ApiProperty, ApiPropertyOptional } from '@nestjs/swagger';
import { IsString, MaxLength } from 'class-validator';
import { MAX_PATH_BYTES } from '../../engine/archive/entry.js';
import { LIVE } from '../../engine/facade/snapshot-reader.js';
import { PageQuery } from '../../platform/http/paging.dto.js';
import { MayBeOmitted } from '../../platform/http/validation.js';

export class DiffQuery {
  @ApiPropertyOptional({
    type: String,
    default: LIVE,
    description: '`live`, or the id of another snapshot.',
  })
  @IsString()
  against: string = LIVE;
}

class FileChangesDto {
  @ApiProperty({
    type: [String],
    description: 'Only in the snapshot: a restore brings these back.',
  })
  added!: string[];

  @ApiProperty({ type: [String], description: 'Only on the other side: a restore removes these.' })
  removed!: string[];

  @ApiProperty({ type: [String], description: 'On both sides, with different content.' })
  changed!: string[];
}

class TableCountsDto {
  @ApiProperty({ example: 'documents' })
  name!: string;

  @ApiProperty({
    type: Number,
    nullable: true,
    description: 'Rows in the snapshot; null without the table.',
  })
  snapshot!: number | null;

  @ApiProperty({ type: Number, nullable: true, description: 'Rows on the other side.' })
  against!: number | null;
}

export class SnapshotDiffDto {
  @ApiProperty()
  files!: FileChangesDto;

  @ApiProperty({ type: [TableCountsDto] })
  tables!: TableCountsDto[];
}

export class SnapshotFilesQuery extends PageQuery {
  @ApiPropertyOptional({ description: 'Only paths that start with this.', example: 'uploads/' })
  @MayBeOmitted()
  @IsString()
  @MaxLength(MAX_PATH_BYTES)
  prefix?: string;

  @ApiPropertyOptional({
    description: 'Only paths and original names that contain this, in any letter case.',
  })
  @MayBeOmitted()
  @IsString()
  @MaxLength(MAX_PATH_BYTES)
  search?: string;
}

class SnapshotFileDto {
  @ApiProperty({ example: 'uploads/report.pdf' })
  path!: string;

  @ApiProperty({ enum: ['file', 'symlink'] })
  type!: string;

  @ApiProperty()
  size!: number;

  @ApiProperty()
  modifiedAt!: Date;

  @ApiProperty({ type: String, nullable: true, description: 'Of a file.' })
  sha256!: string | null;

  @ApiProperty({ type: String, nullable: true, description: 'Of a symbolic link.' })
  target!: string | null;

  @ApiProperty({ type: String, nullable: true, description: 'Of an upload.' })
  originalName!: string | null;
}

export class SnapshotFilesDto {
  @ApiProperty({ type: [SnapshotFileDto], description: 'In path order.' })
  files!: SnapshotFileDto[];

  @ApiProperty({ description: 'How many match, on all pages.' })
  total!: number;
}

export class ImportSnapshotDto {
  @ApiProperty({
    type: 'string',
    format: 'binary',
    description: 'As `GET /api/snapshots/{id}/archive` gave it.',
  })
  file!: unknown;
}
