import { ApiProperty, ApiPropertyOptional } from '@nestjs/swagger';
import { ErrorDto } from '../../platform/http/api-errors.js';
import { SuccessDto } from '../../platform/http/success.dto.js';

export const RESTORE_MESSAGE =
  'Restore complete. Please restart the server to load the restored database.';

export class RestoreResultDto extends SuccessDto {
  @ApiProperty({ description: 'Always true, as in Relay. This server needs no restart.' })
  requiresRestart!: boolean;

  @ApiProperty({ description: 'The restored state is live already.' })
  applied!: boolean;

  @ApiProperty({ description: 'Restore this one to undo the restore.' })
  preRestoreSnapshotId!: string;

  @ApiProperty({ example: RESTORE_MESSAGE })
  message!: string;

  @ApiPropertyOptional({
    type: [String],
    description: 'Present if restored tasks are marked as running, which bars an undo.',
  })
  warnings?: string[];
}

class RunningTaskDto {
  @ApiProperty()
  id!: string;

  @ApiProperty()
  title!: string;
}

export class RestoreConflictDto extends ErrorDto {
  @ApiPropertyOptional({ type: [RunningTaskDto] })
  runningTasks?: RunningTaskDto[];
}

export const tasksRunningMessage = (count: number) =>
  `${count} task(s) are currently running. Stop them before restoring.`;
