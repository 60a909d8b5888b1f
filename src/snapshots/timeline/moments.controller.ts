import { Body, Controller, Get, Post, Query } from '@nestjs/common';
import { ApiCreatedResponse, ApiOkResponse, ApiOperation, ApiTags } from '@nestjs/swagger';
import { Timeline } from '../../engine/timeline/index.js';
import { ApiErrors } from '../../platform/http/api-errors.js';
import { FailsWith } from '../../platform/http/error.filter.js';
import { JsonBody } from '../../platform/http/json-body.js';
import { SnapshotDto } from '../snapshot.dto.js';
import { MomentListDto, MomentQueryDto, MomentRequestDto, OutOfRangeDto } from './timeline.dto.js';

/** These routes find an accident in the timeline, and look at the state before it. */
@ApiTags('Snapshots')
@Controller('api/timeline')
export class MomentsController {
  constructor(private readonly timeline: Timeline) {}

  @Get('moments')
  @ApiOperation({
    summary: 'List what each moment did, with the largest losses first',
    description:
      'The first moment after a gap holds all that happened in the gap. The first listing of a ' +
      'range needs room for two copies of the database.',
  })
  @ApiOkResponse({ type: MomentListDto })
  @ApiErrors({ 400: 'from must not be after to' })
  @FailsWith('Failed to read the timeline')
  moments(@Query() query: MomentQueryDto): Promise<MomentListDto> {
    return this.timeline.moments(query);
  }

  @Post('previews')
  @JsonBody()
  @ApiOperation({
    summary: 'Make a temporary snapshot of the last moment at or before a time',
    description: 'Retention removes it after an hour, unless it has been restored or pinned.',
  })
  @ApiCreatedResponse({ type: SnapshotDto })
  @ApiErrors({ 400: 'at must be an ISO 8601 time, such as 2030-01-31T14:03:00Z' })
  @ApiErrors({ 409: 'The timeline does not cover 2030-01-31T14:03:00.000Z.' }, OutOfRangeDto)
  @FailsWith('Failed to create snapshot')
  preview(@Body() { at, label }: MomentRequestDto): Promise<SnapshotDto> {
    return this.timeline.snapshotAt(at, label, true);
  }
}
