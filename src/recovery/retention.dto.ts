import { ApiProperty, ApiPropertyOptional } from '@nestjs/swagger';
import { IsString } from 'class-validator';
import { ApiInteger } from '../platform/http/response-fields.js';
import { MayBeOmitted } from '../platform/http/validation.js';

export class PrunedBundlesDto {
  @ApiProperty({ type: [String], description: 'Their names, newest first.' })
  removed!: string[];
}

export class AcknowledgeKeyDto {
  @ApiPropertyOptional({ description: 'Refuses unless the key in use has this fingerprint.' })
  @MayBeOmitted()
  @IsString()
  keyFingerprint?: string;
}

export class AcknowledgedKeyDto {
  @ApiProperty({ description: 'Of the key in use.' })
  keyFingerprint!: string;

  @ApiProperty({ type: [String], description: 'The keys whose bundles retention may now remove.' })
  retired!: string[];
}

export class AcknowledgedLineageDto {
  @ApiInteger('How many bundles of other lines this concerns. They stay.')
  bundles!: number;
}
