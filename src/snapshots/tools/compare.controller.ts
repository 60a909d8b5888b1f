import { Controller, Get, Param, Query, Res } from '@nestjs/common';
import {
  ApiExtraModels,
  refs,
  ApiOkResponse,
  ApiOperation,
  ApiParam,
  ApiTags,
} from '@nestjs/swagger';
import type { Response } from 'express';
import {
  SNAPSHOT_INCOMPLETE,
  SNAPSHOT_NOT_FOUND,
  SnapshotReader,
} from '../../engine/snapshots/index.js';
import { ApiErrors } from '../../platform/http/api-errors.js';
import { FailsWith } from '../../platform/http/error.filter.js';
import { PAGE_HEADERS, pageBody } from '../../platform/http/paging.dto.js';
import { ApiSnapshotId } from '../snapshot.dto.js';
import {
  DiffQuery,
  SnapshotDamageDto,
  SnapshotDiffDto,
  TableDiffDto,
  TableDiffQuery,
} from './diff.dto.js';
import { DeletedRecordDto, FoundFileDto, HistoryQuery } from './history.dto.js';

export const UNREADABLE = [SNAPSHOT_INCOMPLETE, 'Snapshot is damaged'];

const UNSEARCHED_HEADER = 'X-Unsearched-Snapshots';
const MAX_UNSEARCHED = 50;

@ApiTags('Snapshot tools')
@Controller('api/snapshots')
export class CompareController {
  constructor(private readonly reader: SnapshotReader) {}

  @Get('history')
  @ApiOperation({
    summary: 'List a file’s versions, or find files and deleted records across all snapshots',
    description:
      'Where no snapshot has a match, the timeline is searched. `snapshotId` is then a time, ' +
      'which the other routes take in place of an id.',
  })
  @ApiExtraModels(FoundFileDto, DeletedRecordDto)
  @ApiOkResponse({
    schema: { type: 'array', items: { oneOf: refs(FoundFileDto, DeletedRecordDto) } },
    description: 'Newest first. With `deleted=all` they are records, and otherwise files.',
    headers: {
      ...PAGE_HEADERS,
      [UNSEARCHED_HEADER]: {
        description: `Ids of up to ${MAX_UNSEARCHED} snapshots that could not be searched in full, if any.`,
        schema: { type: 'string' },
      },
    },
  })
  @ApiErrors({ 400: 'Give a path, a search or deleted=documents.' })
  @FailsWith('Failed to search snapshots')
  async history(
    @Query() { deleted, ...query }: HistoryQuery,
    @Res({ passthrough: true }) response: Response,
  ): Promise<(FoundFileDto | DeletedRecordDto)[]> {
    const { unsearched, ...page } = await (deleted === 'all'
      ? this.reader.deletedRecords(query)
      : this.reader.history({ ...query, deleted }));
    if (unsearched.length > 0)
      response.set(
        UNSEARCHED_HEADER,
        unsearched.slice(0, MAX_UNSEARCHED).map(encodeURIComponent).join(),
      );
    return pageBody<FoundFileDto | DeletedRecordDto>(response, page);
  }

  @Get(':id/damage')
  @ApiOperation({ summary: 'Name the files that a snapshot’s known damage affects' })
  @ApiSnapshotId()
  @ApiOkResponse({ type: SnapshotDamageDto })
  @ApiErrors({ 400: UNREADABLE, 404: SNAPSHOT_NOT_FOUND })
  @FailsWith('Failed to read the snapshot')
  damage(@Param('id') id: string): Promise<SnapshotDamageDto> {
    return this.reader.damage(id);
  }

  @Get(':id/diff')
  @ApiOperation({
    summary: 'Preview a restore, or compare with another snapshot',
    description:
      '`added` is what only the snapshot has, and `removed` what only the other side has. ' +
      'Secrets are masked. For the `previewToken`, logs, sessions and usage do not count, since ' +
      'they grow all the time.',
  })
  @ApiSnapshotId()
  @ApiOkResponse({ type: SnapshotDiffDto })
  @ApiErrors({ 400: UNREADABLE, 404: SNAPSHOT_NOT_FOUND })
  @FailsWith('Failed to compare snapshot')
  diff(@Param('id') id: string, @Query() { against }: DiffQuery): Promise<SnapshotDiffDto> {
    return this.reader.diff(id, against);
  }

  @Get(':id/tables/:name/diff')
  @ApiOperation({ summary: 'Page through the rows of a table that differ' })
  @ApiSnapshotId()
  @ApiParam({ name: 'name', example: 'projects' })
  @ApiOkResponse({ type: TableDiffDto })
  @ApiErrors({ 400: UNREADABLE, 404: [SNAPSHOT_NOT_FOUND, 'Table not found: invoices'] })
  @FailsWith('Failed to compare snapshot')
  diffTable(
    @Param('id') id: string,
    @Param('name') table: string,
    @Query() { against, ...query }: TableDiffQuery,
  ): Promise<TableDiffDto> {
    return this.reader.diffTable(id, against, { table, ...query });
  }
}
