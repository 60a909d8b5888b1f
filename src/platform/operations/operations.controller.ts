import { Controller, Delete, Get, Header, HttpCode, Param, Req } from '@nestjs/common';
import { ApiAcceptedResponse, ApiOkResponse, ApiOperation, ApiTags } from '@nestjs/swagger';
import type { Request } from 'express';
import { callerOf } from '../access/access-control.js';
import type { Caller } from '../access/scopes.js';
import { ApiErrors } from '../http/api-errors.js';
import { FailsWith } from '../http/error.filter.js';
import { OperationDetailDto } from './operation.dto.js';
import { operationNotFound, RequestedOperations, tooLateToCancel } from './requested-operations.js';

@ApiTags('Monitoring')
@Controller('api/operations')
@ApiErrors({ 404: operationNotFound().message })
export class OperationsController {
  constructor(private readonly operations: RequestedOperations) {}

  @Get(':id')
  @Header('Cache-Control', 'no-store')
  @ApiOperation({
    summary: 'Get an operation’s progress, and then its answer',
    description:
      'It is kept for 24 hours, for the token that started it and for admins. After a kill, a ' +
      'snapshot or restore shows whether it took effect, and a retry with its key runs it only ' +
      'if it did not. Other work shows `OPERATION_INTERRUPTED`, and may have taken effect.',
  })
  @ApiOkResponse({ type: OperationDetailDto })
  @FailsWith('Failed to read the operation')
  get(@Param('id') id: string, @Req() request: Request): Promise<OperationDetailDto> {
    return this.operations.get(id, callerOf(request) as Caller);
  }

  @Delete(':id')
  @HttpCode(202)
  @ApiOperation({
    summary: 'Cancel an operation',
    description: 'It stops at its next safe point. One that passes its last may still complete.',
  })
  @ApiAcceptedResponse({ type: OperationDetailDto })
  @ApiErrors({ 409: tooLateToCancel().message })
  @FailsWith('Failed to cancel the operation')
  cancel(@Param('id') id: string, @Req() request: Request): Promise<OperationDetailDto> {
    return this.operations.cancel(id, callerOf(request) as Caller);
  }
}
