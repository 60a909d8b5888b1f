import { applyDecorators, Body, Controller, HttpCode, HttpStatus, Post } from '@nestjs/common';
import { ApiBody, ApiOkResponse, ApiOperation, ApiTags } from '@nestjs/swagger';
import { SNAPSHOT_BUSY } from '../engine/base/cell-locks.js';
import { describeError } from '../engine/base/errors.js';
import { StagingOnly } from './staging.guard.js';
import { ApiErrors } from '../platform/http/api-errors.js';
import { ErrorBody } from '../platform/http/error.filter.js';
import { JsonBody } from '../platform/http/json-body.js';
import {
  ClearResultDto,
  DataErrorDto,
  failure,
  SeedResultDto,
  WipeRequestDto,
} from './data.dto.js';
import { DataService } from './data.service.js';

function StagingTool(activity: string): MethodDecorator {
  const refusal = `${activity} is a staging-only tool and is disabled on this build.`;
  return applyDecorators(
    StagingOnly(refusal),
    HttpCode(HttpStatus.OK),
    JsonBody(),
    ApiBody({ type: WipeRequestDto, required: false }),
    ApiErrors(
      {
        400: failure('Invalid JSON body'),
        403: failure(refusal),
        409: failure(SNAPSHOT_BUSY),
        500: failure('The disk is full.'),
      },
      DataErrorDto,
    ),
  );
}

@ApiTags('Data')
@Controller('api/data')
@ErrorBody(({ error }) => failure(describeError(error)))
export class DataController {
  constructor(private readonly data: DataService) {}

  @Post('seed')
  @StagingTool('Sample data seeding')
  @ApiOperation({
    summary: 'Clear the Cell, then fill it with a sample business and its packs',
    description:
      'The clear and the seed are one transaction, so a failure leaves the old data. The answer ' +
      'waits up to 120 seconds for the text of the sample’s documents.',
  })
  @ApiOkResponse({ type: SeedResultDto })
  async seed(@Body() request: WipeRequestDto): Promise<SeedResultDto> {
    return { success: true, ...(await this.data.seed(request)) };
  }

  @Post('clear')
  @StagingTool('Clearing data')
  @ApiOperation({
    summary: 'Delete all rows, uploads and screenshots; keep settings and snapshots',
    description:
      'Other folders stay, and plugins’ rows return at their next reload. Links inside the two ' +
      'folders are removed and not followed. After a crash, the next start removes the ' +
      'remaining files.',
  })
  @ApiOkResponse({ type: ClearResultDto })
  async clear(@Body() request: WipeRequestDto): Promise<ClearResultDto> {
    return { success: true, ...(await this.data.clear(request)) };
  }
}
