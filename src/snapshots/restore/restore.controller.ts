import { Body, Controller, Get, HttpCode, Param, Post, Query } from '@nestjs/common';
import {
  ApiBody,
  ApiExtraModels,
  ApiOkResponse,
  ApiOperation,
  ApiParam,
  ApiTags,
  refs,
} from '@nestjs/swagger';
import { SNAPSHOT_BUSY } from '../../engine/base/cell-locks.js';
import { CodedError, toCodedError } from '../../engine/base/errors.js';
import { Restores } from '../../engine/restore/index.js';
import {
  LIVE,
  SNAPSHOT_NOT_FOUND,
  SnapshotReader,
  tasksRunningMessage,
} from '../../engine/snapshots/index.js';
import { ApiErrors } from '../../platform/http/api-errors.js';
import { FailsWith } from '../../platform/http/error.filter.js';
import { JsonBody } from '../../platform/http/json-body.js';
import { BodyKeys } from '../../platform/http/settings.dto.js';
import { ApiSnapshotId } from '../snapshot.dto.js';
import {
  ChangeConflictDto,
  ChangeReportDto,
  ItemsConflictDto,
  RevertDto,
  UndoRequestDto,
} from './changes.dto.js';
import { RestoreItemsDto } from './restore-items.dto.js';
import { RestoreListDto } from './restore-outcomes.dto.js';
import {
  RestoreConflictDto,
  RestoreQuery,
  RestorePreviewDto,
  RestoreRequestDto,
  RestoreResultDto,
} from './restore.dto.js';

const unknownField = (field: string) =>
  new CodedError('invalid', 'VALIDATION_FAILED', `${field} is not a field of a restore`, {
    detail: 'This route replaces the whole Cell. For single items, use restore-items.',
  });

const ITEM_FIELDS = ['paths', 'documents', 'rows', 'tables', 'records', 'dryRun', 'previewToken'];
const REVERT_FIELDS = ['from', 'to', 'tables', 'paths', 'conflicts', 'dryRun', 'previewToken'];
const UNDO_FIELDS = ['conflicts', 'dryRun', 'previewToken'];

const CHANGED_SINCE = 'Nothing was restored: outputs/report.md was changed again since.';

/** A misspelt `dryRun` must not restore for real. */
function refuseUnknown(given: string[], known: string[]): void {
  const unknown = given.find((field) => !known.includes(field));
  if (unknown !== undefined)
    throw new CodedError(
      'invalid',
      'VALIDATION_FAILED',
      `${unknown} is none of ${known.join(', ')}`,
    );
}

@ApiTags('Snapshots')
@Controller('api/snapshots')
export class RestoreController {
  constructor(
    private readonly restores: Restores,
    private readonly reader: SnapshotReader,
  ) {}

  @Post(':id/restore')
  @HttpCode(200)
  @JsonBody()
  @ApiOperation({
    summary: 'Replace the live database and files with a snapshot',
    description:
      'A safety snapshot is taken first. A missing or damaged snapshot is a 500 whose `code` names the cause. With `dryRun` the answer is that of the diff.',
  })
  @ApiSnapshotId()
  @ApiBody({ type: RestoreRequestDto, required: false })
  @ApiExtraModels(RestoreResultDto, RestorePreviewDto)
  @ApiOkResponse({ schema: { oneOf: refs(RestoreResultDto, RestorePreviewDto) } })
  @ApiErrors(
    {
      400: ['Invalid JSON body', unknownField('paths').message],
      404: SNAPSHOT_NOT_FOUND,
      409: [
        SNAPSHOT_BUSY,
        { error: tasksRunningMessage(1), runningTasks: [{ id: 'a1', title: 'Close the month' }] },
      ],
    },
    RestoreConflictDto,
  )
  @FailsWith('Failed to restore snapshot')
  async restore(
    @Param('id') id: string,
    @Query() { cancelTasks }: RestoreQuery,
    @Body() { dryRun, previewToken }: RestoreRequestDto,
    @BodyKeys() given: string[],
  ): Promise<RestoreResultDto | RestorePreviewDto> {
    const unknown = given.find((field) => !['dryRun', 'previewToken'].includes(field));
    if (unknown !== undefined) throw unknownField(unknown);
    if (dryRun) return { dryRun, ...(await this.reader.diff(id, LIVE)) };
    return this.restores
      .restore(id, { cancelTasks: cancelTasks === 'true', previewToken })
      .catch(asFailure);
  }

  @Post(':id/restore-items')
  @HttpCode(200)
  @JsonBody()
  @ApiOperation({
    summary: 'Bring back single records, files, documents, rows or tables',
    description:
      'A safety snapshot is taken first. All of the items are restored, or none. Everything else stays as it is. In place of the id, an ISO time names a moment of the timeline.',
  })
  @ApiSnapshotId()
  @ApiOkResponse({ type: ChangeReportDto })
  @ApiErrors({
    400: ['Invalid JSON body', '"snapshots" lies outside the saved directories.'],
    404: [SNAPSHOT_NOT_FOUND, 'The snapshot has no outputs/report.'],
  })
  @ApiErrors(
    { 409: [SNAPSHOT_BUSY, 'Nothing was restored: outputs/report is now a folder.'] },
    ItemsConflictDto,
  )
  @FailsWith('Failed to restore items')
  restoreItems(
    @Param('id') id: string,
    @Body() items: RestoreItemsDto,
    @BodyKeys() given: string[],
  ): Promise<ChangeReportDto> {
    refuseUnknown(given, ITEM_FIELDS);
    return this.restores.restoreItems(id, items);
  }

  @Post('revert')
  @HttpCode(200)
  @JsonBody()
  @ApiOperation({
    summary: 'Take back what happened between two states, and keep everything since',
    description:
      'A safety snapshot is taken first. Rows and files are reverted together, or not at all.',
  })
  @ApiOkResponse({ type: ChangeReportDto })
  @ApiErrors({
    400: ['Invalid JSON body', 'from must not be later than to.'],
    404: SNAPSHOT_NOT_FOUND,
  })
  @ApiErrors({ 409: [SNAPSHOT_BUSY, CHANGED_SINCE] }, ChangeConflictDto)
  @FailsWith('Failed to revert')
  revert(@Body() request: RevertDto, @BodyKeys() given: string[]): Promise<ChangeReportDto> {
    refuseUnknown(given, REVERT_FIELDS);
    return this.restores.revert(request);
  }

  @Post('restores/:id/undo')
  @HttpCode(200)
  @JsonBody()
  @ApiOperation({
    summary: 'Undo a restore',
    description:
      'Of a partial restore or a revert, only what it wrote is taken back. A whole restore is undone by a whole restore of its safety snapshot, and answers as one, with `dryRun` too.',
  })
  @ApiParam({ name: 'id', description: 'From the list of restores.' })
  @ApiBody({ type: UndoRequestDto, required: false })
  @ApiOkResponse({ schema: { oneOf: refs(ChangeReportDto, RestoreResultDto, RestorePreviewDto) } })
  @ApiErrors({ 400: 'Invalid JSON body', 404: 'Restore not found' })
  @ApiErrors({ 409: [SNAPSHOT_BUSY, CHANGED_SINCE] }, ChangeConflictDto)
  @FailsWith('Failed to undo the restore')
  undo(
    @Param('id') id: string,
    @Query() { cancelTasks }: RestoreQuery,
    @Body() request: UndoRequestDto,
    @BodyKeys() given: string[],
  ): Promise<ChangeReportDto | RestoreResultDto | RestorePreviewDto> {
    refuseUnknown(given, UNDO_FIELDS);
    return this.restores.undo(id, { ...request, cancelTasks: cancelTasks === 'true' });
  }

  @Get('restores')
  @ApiOperation({ summary: 'Tell how the last restores ended, and which can be undone' })
  @ApiOkResponse({ type: RestoreListDto })
  @FailsWith('Failed to list restores')
  list(): Promise<RestoreListDto> {
    return this.restores.list();
  }
}

/** The contract answers a missing or damaged snapshot with 500. */
function asFailure(thrown: unknown): never {
  const { kind, code, message, detail } = toCodedError(thrown);
  if (kind !== 'invalid' && kind !== 'not_found') throw thrown;
  throw new CodedError('failed', code, message, { detail });
}
