import { Body, Controller, Delete, Get, Param, Patch, Post, Query } from '@nestjs/common';
import { ApiBody, ApiCreatedResponse, ApiOkResponse, ApiOperation, ApiTags } from '@nestjs/swagger';
import { SNAPSHOT_BUSY } from '../engine/base/cell-locks.js';
import {
  SNAPSHOT_IN_USE,
  SNAPSHOT_INCOMPLETE,
  SNAPSHOT_NOT_FOUND,
  Snapshots,
} from '../engine/snapshots/index.js';
import { ApiErrors } from '../platform/http/api-errors.js';
import { FailsWith } from '../platform/http/error.filter.js';
import { JsonBody } from '../platform/http/json-body.js';
import { SuccessDto } from '../platform/http/success.dto.js';
import {
  ApiSnapshotId,
  CreateSnapshotDto,
  SnapshotDetailDto,
  SnapshotDto,
  SnapshotListDto,
  SnapshotPageQuery,
  UpdateSnapshotDto,
} from './snapshot.dto.js';

@ApiTags('Snapshots')
@Controller('api/snapshots')
export class SnapshotsController {
  constructor(private readonly snapshots: Snapshots) {}

  @Get()
  @ApiOperation({ summary: 'List snapshots, newest first' })
  @ApiOkResponse({ type: SnapshotListDto })
  @ApiErrors({ 400: `limit must be a whole number from 0 to ${Number.MAX_SAFE_INTEGER}` })
  @FailsWith('Failed to list snapshots')
  list(@Query() page: SnapshotPageQuery): Promise<SnapshotListDto> {
    return this.snapshots.list(page);
  }

  @Post()
  @JsonBody()
  @ApiOperation({ summary: 'Take a snapshot of the database and the files' })
  @ApiBody({ type: CreateSnapshotDto, required: false })
  @ApiCreatedResponse({ type: SnapshotDto })
  @ApiErrors({
    400: ['Invalid JSON body', 'label must be at most 100 characters'],
    409: SNAPSHOT_BUSY,
  })
  @FailsWith('Failed to create snapshot')
  create(@Body() { label, repack }: CreateSnapshotDto): Promise<SnapshotDto> {
    return this.snapshots.create({ label: label ?? '', type: 'manual', repack });
  }

  @Get(':id')
  @ApiOperation({ summary: 'Get a snapshot with its manifest' })
  @ApiSnapshotId()
  @ApiOkResponse({ type: SnapshotDetailDto })
  @ApiErrors({ 404: SNAPSHOT_NOT_FOUND })
  @FailsWith('Failed to get snapshot')
  get(@Param('id') id: string): Promise<SnapshotDetailDto> {
    return this.snapshots.detail(id);
  }

  @Patch(':id')
  @JsonBody()
  @ApiOperation({ summary: 'Rename, pin or unpin a snapshot' })
  @ApiSnapshotId()
  @ApiOkResponse({ type: SnapshotDto })
  @ApiErrors({
    400: ['pinned must be a boolean value', SNAPSHOT_INCOMPLETE],
    404: SNAPSHOT_NOT_FOUND,
  })
  @FailsWith('Failed to update snapshot')
  update(@Param('id') id: string, @Body() changes: UpdateSnapshotDto): Promise<SnapshotDto> {
    return this.snapshots.update(id, changes);
  }

  @Delete(':id')
  @ApiOperation({
    summary: 'Delete a snapshot; the others stay whole',
    description:
      'It works on a full disk. Whoever is reading the snapshot gets five seconds to finish, ' +
      'after which the answer is 409.',
  })
  @ApiSnapshotId()
  @ApiOkResponse({ type: SuccessDto })
  @ApiErrors({ 404: SNAPSHOT_NOT_FOUND, 409: SNAPSHOT_IN_USE })
  @FailsWith('Failed to delete snapshot')
  async delete(@Param('id') id: string): Promise<SuccessDto> {
    await this.snapshots.delete(id);
    return { success: true };
  }
}
