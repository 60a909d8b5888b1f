import { Body, Controller, Get, Post, Query, UseGuards } from '@nestjs/common';
import { ApiBody, ApiCreatedResponse, ApiOkResponse, ApiOperation, ApiTags } from '@nestjs/swagger';
import { DISABLED_IN_PRODUCTION, NonProductionGuard } from './non-production.guard.js';
import { ApiErrors } from '../platform/http/api-errors.js';
import { JsonBody } from '../platform/http/json-body.js';
import {
  ChatStreamsDto,
  ChatStreamsQuery,
  RecordTerminationDto,
  TerminationDto,
} from './chat-streams.dto.js';
import { ChatStreamsService } from './chat-streams.service.js';

@ApiTags('Diagnostics')
@Controller('api/diagnostics/chat-streams')
@UseGuards(NonProductionGuard)
@ApiErrors({ 403: DISABLED_IN_PRODUCTION })
export class ChatStreamsController {
  constructor(private readonly chatStreams: ChatStreamsService) {}

  @Get()
  @ApiOperation({
    summary: 'How the latest chat streams ended; not in production',
    description:
      'The server remembers the last 500 until it stops. `windowMinutes` narrows only `counts`.',
  })
  @ApiOkResponse({ type: ChatStreamsDto })
  report(@Query() query: ChatStreamsQuery): ChatStreamsDto {
    return this.chatStreams.report(query);
  }

  @Post()
  @JsonBody()
  @ApiOperation({
    summary: 'Record how a chat stream ended; not in production',
    description:
      '`aborted.signal` is the request’s abort signal, `aborted.client` a cancel by the client, ' +
      '`abandoned` a lost reader, and `finalized.error` any other failure. The server records ' +
      '`reconciled.stale` itself: also in production, it sets a message to `error` that is ' +
      'still streaming after 10 minutes.',
  })
  @ApiBody({
    type: RecordTerminationDto,
    examples: { completed: { value: { reason: 'stream.completed', durationMs: 4200 } } },
  })
  @ApiCreatedResponse({ type: TerminationDto })
  @ApiErrors({ 400: ['reason must be one of the following values: …', 'Invalid JSON body'] })
  record(@Body() body: RecordTerminationDto): TerminationDto {
    return this.chatStreams.record(body);
  }
}
