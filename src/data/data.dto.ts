import { ApiProperty, ApiPropertyOptional } from '@nestjs/swagger';
import { IsBoolean } from 'class-validator';
import { ErrorDto } from '../platform/http/api-errors.js';
import { ApiInteger } from '../platform/http/response-fields.js';
import { SuccessDto } from '../platform/http/success.dto.js';
import { MayBeOmitted } from '../platform/http/validation.js';
import type { Counts } from './wipe.tasks.js';

export const MAX_NAMED_LEFTOVERS = 100;

export class WipeRequestDto {
  /**
   * A snapshot is taken first, with no write between the two, and stays for at least 7 days. If it
   * fails, nothing is removed. With `true` it stays until you delete it, and with `false` none is taken.
   */
  @MayBeOmitted()
  @IsBoolean()
  snapshotFirst?: boolean;
}

class LeftoverDto {
  /**
   * From the Cell’s root.
   * @example "uploads/imported/prices.csv"
   */
  path!: string;
  /** @example "EACCES: permission denied, unlink …" */
  error!: string;
}

class WipeResultDto extends SuccessDto {
  @ApiPropertyOptional({
    description: `The first ${MAX_NAMED_LEFTOVERS} files and folders that could not be removed, if any.`,
  })
  notRemoved?: LeftoverDto[];

  /** The snapshot from before. It is absent if `snapshotFirst` was `false`. */
  snapshotId?: string;
}

export class ClearResultDto extends WipeResultDto {
  /** Rows by table, and the files of `uploads/` and `screenshots/`. */
  @ApiProperty({
    type: 'object',
    additionalProperties: { type: 'integer' },
    example: { projects: 5, agentLogs: 420, files: 6, screenshots: 0 },
  })
  deleted!: Counts;
}

class PackErrorDto {
  /** @example "bike-workshop" */
  packId!: string;
  /** @example "missing base/manifest.yaml" */
  error!: string;
}

export class SeededDto {
  /** Those that failed count too. */
  @ApiInteger() packsReseeded!: number;
  /** Only tables that got rows. */
  @ApiInteger() packTablesSeeded!: number;
  @ApiInteger() packRowsSeeded!: number;
  packReseedErrors!: PackErrorDto[];
}

export class SeedResultDto extends WipeResultDto {
  /** Also holds the sample’s rows by table, such as `agentLogs`. */
  seeded!: SeededDto;
}

export class DataErrorDto extends ErrorDto {
  /** Absent where the host or the origin was refused. */
  @ApiPropertyOptional({ type: Boolean, enum: [false] })
  success?: false;
}

export function failure(error: string) {
  return { success: false, error };
}
