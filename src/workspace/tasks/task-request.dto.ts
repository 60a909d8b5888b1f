import { OmitType, PartialType } from '@nestjs/swagger';
import { TASK_STATUSES, type TaskStatus } from '../../platform/database/entities/task.entity.js';
import { PageQuery } from '../../platform/http/paging.dto.js';
import {
  ChoiceField,
  ChoiceFilterField,
  FilterField,
  IntegerField,
  ReferenceField,
  TextField,
} from '../../platform/http/request-fields.js';
import { RUNTIME_IDS, type RuntimeId } from '../../platform/runtimes.js';
import { DocumentIdsField } from '../document-links.js';

export class CreateTaskDto {
  @TextField(200)
  title!: string;

  @TextField(2000, { presence: 'nullable' })
  description?: string | null;

  @ReferenceField()
  projectId?: string | null;

  @IntegerField(3, { presence: 'optional', description: '0 is the most urgent. A new task has 2.' })
  priority?: number;

  @ChoiceField(RUNTIME_IDS, { presence: 'nullable' })
  assignedAgent?: RuntimeId | null;

  @TextField(200, { presence: 'nullable' })
  agentProfile?: string | null;

  @DocumentIdsField()
  documentIds?: string[];
}

export class UpdateTaskDto extends PartialType(OmitType(CreateTaskDto, ['projectId']), {
  skipNullProperties: false,
}) {
  @ChoiceField(TASK_STATUSES, { presence: 'optional' })
  status?: TaskStatus;

  @TextField(250_000, { presence: 'nullable' })
  result?: string | null;

  @TextField(200, { presence: 'nullable' })
  sessionId?: string | null;
}

export class TaskQuery extends PageQuery {
  @FilterField()
  projectId?: string;

  @ChoiceFilterField(TASK_STATUSES)
  status?: TaskStatus;
}
