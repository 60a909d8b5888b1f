import { Body, Controller, HttpCode, Param, Post } from '@nestjs/common';
import { ApiBody, ApiOkResponse, ApiOperation, ApiTags } from '@nestjs/swagger';
import { SNAPSHOT_BUSY } from '../../engine/cell-locks.js';
import { CodedError, toCodedError } from '../../engine/errors.js';
import { Restores } from '../../engine/facade/restores.js';
import { tasksRunningMessage } from '../../engine/facade/running-tasks.js';
import { SNAPSHOT_NOT_FOUND } from '../../engine/facade/snapshot-errors.js';
import { LIVE, SnapshotReader } from '../../engine/facade/snapshot-reader.js';
import { ApiErrors } from '../../platform/http/api-errors.js';
import { FailsWith } from '../../platform/http/error.filter.js';
import { JsonBody } from '../../platform/http/json-body.js';
import { BodyKeys } from '../../platform/scheduling/settings-saved.dto.js';
import { ApiSnapshotId } from '../snapshot.dto.js';
import {
  RestoreConflictDto,
  type RestorePreviewDto,
  RestoreRequestDto,
  RestoreResultDto,
} from './restore.dto.js';

const unknownField = (field: string) =>
  new CodedError('invalid', 'VALIDATION_FAILED', `${field} is not a field of a restore`, {
    detail: 'This route replaces the whole Cell. For single items, use restore-items.',
  });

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
  @ApiOkResponse({ type: RestoreResultDto })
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
    @Body() { dryRun }: RestoreRequestDto,
    @BodyKeys() given: string[],
  ): Promise<RestoreResultDto | RestorePreviewDto> {
    const unknown = given.find((field) => field !== 'dryRun');
    if (unknown !== undefined) throw unknownField(unknown);
    if (dryRun) return { dryRun, ...(await this.reader.diff(id, LIVE)) };
    return this.restores.restore(id).catch(asFailure);
  }
}

/** The contract answers a missing or damaged snapshot with 500. */
function asFailure(thrown: unknown): never {
  const { kind, code, message, detail } = toCodedError(thrown);
  if (kind !== 'invalid' && kind !== 'not_found') throw thrown;
  throw new CodedError('failed', code, message, { detail });
}
