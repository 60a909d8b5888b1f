import { Body, Controller, Delete, Get, Param, Patch, Post, Query, Res } from '@nestjs/common';
import { ApiBody, ApiCreatedResponse, ApiOkResponse, ApiOperation, ApiTags } from '@nestjs/swagger';
import type { Response } from 'express';
import { ApiErrors } from '../../platform/http/api-errors.js';
import { JsonBody } from '../../platform/http/json-body.js';
import { CURSOR_PAGE_HEADERS, streamPage } from '../../platform/http/paging.dto.js';
import { SuccessDto } from '../../platform/http/success.dto.js';
import { NOT_FOUND, RejectsByField } from '../workspace.dto.js';
import { CreateTaskDto, TaskDetailDto, TaskDto, TaskQuery, UpdateTaskDto } from './task.dto.js';
import { TasksService } from './tasks.service.js';

@ApiTags('Tasks')
@Controller('api/tasks')
export class TasksController {
  constructor(private readonly tasks: TasksService) {}

  @Get()
  @ApiOperation({ summary: 'List tasks by priority, then newest first' })
  @ApiOkResponse({ type: [TaskDto], headers: CURSOR_PAGE_HEADERS })
  @ApiErrors({ 400: 'status must be one of the following values: planned, queued, …' })
  async list(@Query() query: TaskQuery, @Res() response: Response): Promise<void> {
    await streamPage(response, await this.tasks.list(query));
  }

  @Post()
  @JsonBody()
  @RejectsByField()
  @ApiOperation({ summary: 'Create a task, which starts as planned' })
  @ApiBody({
    type: CreateTaskDto,
    examples: { task: { value: { title: 'Check the price list', priority: 1 } } },
  })
  @ApiCreatedResponse({ type: TaskDto })
  @ApiErrors({ 404: ['Project not found: <id>', 'Document not found: <id>'] })
  create(@Body() body: CreateTaskDto): Promise<TaskDto> {
    return this.tasks.create(body);
  }

  @Get(':id')
  @ApiOperation({ summary: 'Get a task, with its usage and the names of what it belongs to' })
  @ApiOkResponse({ type: TaskDetailDto })
  @ApiErrors({ 404: NOT_FOUND })
  get(@Param('id') id: string): Promise<TaskDetailDto> {
    return this.tasks.get(id);
  }

  @Patch(':id')
  @JsonBody()
  @RejectsByField('Invalid transition from planned to completed')
  @ApiOperation({
    summary: 'Change the given fields of a task, or move it to another status',
    description:
      'The status moves from `planned` to `queued`, to `running`, and to `completed` or ' +
      '`failed`. Until it has ended, it can be `cancelled`. Any but a running task can go back ' +
      'to `planned`. A failed one can be queued or run again, and a cancelled one run again.',
  })
  @ApiBody({ type: UpdateTaskDto, examples: { queue: { value: { status: 'queued' } } } })
  @ApiOkResponse({ type: TaskDto })
  @ApiErrors({ 404: [NOT_FOUND, 'Document not found: <id>'] })
  update(@Param('id') id: string, @Body() body: UpdateTaskDto): Promise<TaskDto> {
    return this.tasks.update(id, body);
  }

  @Delete(':id')
  @ApiOperation({ summary: 'Delete a task; its documents, logs and usage are kept' })
  @ApiOkResponse({ type: SuccessDto })
  @ApiErrors({ 404: NOT_FOUND })
  async delete(@Param('id') id: string): Promise<SuccessDto> {
    await this.tasks.delete(id);
    return { success: true };
  }
}
