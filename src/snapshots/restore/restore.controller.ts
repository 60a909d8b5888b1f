import { Controller, HttpCode, Param, Post } from '@nestjs/common';
import { ApiOkResponse, ApiOperation, ApiTags } from '@nestjs/swagger';
import { SNAPSHOT_BUSY } from '../../engine/cell-locks.js';
import { ApiErrors } from '../../platform/http/api-errors.js';
import { FailsWith } from '../../platform/http/error.filter.js';
import { ApiSnapshotId } from '../snapshot.dto.js';
import {
  RESTORE_MESSAGE,
  RestoreConflictDto,
  RestoreResultDto,
  tasksRunningMessage,
} from './restore.dto.js';
import { RestoreService } from './restore.service.js';

@ApiTags('Snapshots')
@Controller('api/snapshots')
export class RestoreController {
  constructor(private readonly restores: RestoreService) {}

  @Post(':id/restore')
  @HttpCode(200)
  @ApiOperation({
    summary: 'Replace the live database and files with a snapshot',
    description:
      'A safety snapshot is taken first. A missing or damaged snapshot is a 500 whose `code` names the cause.',
  })
  @ApiSnapshotId()
  @ApiOkResponse({ type: RestoreResultDto })
  @ApiErrors(
    {
      409: [
        SNAPSHOT_BUSY,
        { error: tasksRunningMessage(1), runningTasks: [{ id: 'a1', title: 'Close the month' }] },
      ],
    },
    RestoreConflictDto,
  )
  @FailsWith('Failed to restore snapshot', ['invalid', 'not_found'])
  async restore(@Param('id') id: string): Promise<RestoreResultDto> {
    const restored = await this.restores.restore(id);
    return {
      success: true,
      requiresRestart: true,
      ...restored,
      message: RESTORE_MESSAGE,
      applied: true,
    };
  }
}
