import { ApiProperty, ApiPropertyOptional } from '@nestjs/swagger';
import { ErrorDto } from '../platform/http/api-errors.js';
import { SuccessDto } from '../platform/http/success.dto.js';
import type { Counts } from './wipe/empty-tables.js';

export class ClearResultDto extends SuccessDto {
  @ApiProperty({
    type: 'object',
    additionalProperties: { type: 'integer' },
    description: 'Rows by table, and the files of `uploads/` and `screenshots/`.',
    example: { projects: 5, agentLogs: 420, files: 6, screenshots: 0 },
  })
  deleted!: Counts;
}

class PackErrorDto {
  @ApiProperty({ example: 'bike-workshop' })
  packId!: string;

  @ApiProperty({ example: 'missing base/manifest.yaml' })
  error!: string;
}

export class SeededDto {
  @ApiProperty({ type: 'integer', description: 'Those that failed count too.' })
  packsReseeded!: number;

  @ApiProperty({ type: 'integer', description: 'Only tables that got rows.' })
  packTablesSeeded!: number;

  @ApiProperty({ type: 'integer' })
  packRowsSeeded!: number;

  @ApiProperty({ type: [PackErrorDto] })
  packReseedErrors!: PackErrorDto[];
}

export class SeedResultDto extends SuccessDto {
  @ApiProperty({ description: 'Also holds the sample’s rows by table, such as `agentLogs`.' })
  seeded!: SeededDto;
}

export class DataErrorDto extends ErrorDto {
  @ApiPropertyOptional({
    type: Boolean,
    enum: [false],
    description: 'Absent where the host or the origin was refused.',
  })
  success?: false;
}

export function failure(error: string) {
  return { success: false, error };
}
