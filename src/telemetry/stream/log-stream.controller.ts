import { Controller, Get, Headers, Query, Res } from '@nestjs/common';
import { ApiHeader, ApiOkResponse, ApiOperation, ApiTags } from '@nestjs/swagger';
import type { Response } from 'express';
import { ApiErrors } from '../../platform/http/api-errors.js';
import { EventStreams } from './event-streams.js';
import { LogStreamQuery } from '../logs/log.dto.js';
import { LogStreamService } from './log-stream.service.js';

const LAST_EVENT_ID = 'Last-Event-ID';

@ApiTags('Logs')
@Controller('api/logs/stream')
export class LogStreamController {
  constructor(
    private readonly logs: LogStreamService,
    private readonly streams: EventStreams,
  ) {}

  @Get()
  @ApiOperation({
    summary: 'Follow the log as Server-Sent Events',
    description:
      'The response never ends, so this page can show it only with `follow=false`. Use `curl -N`. ' +
      'Rows that another program inserts arrive within half a second, and a keepalive comment ' +
      'every 15 seconds. A client that stops reading loses no row. One that had caught up is not ' +
      'sent the rows that a restore brings back, but gets all rows after a clear or a seed.',
  })
  @ApiHeader({
    name: LAST_EVENT_ID,
    required: false,
    description: 'Go on after the event with this id. It overrides `tail`.',
  })
  @ApiOkResponse({
    description:
      'Each log row as an event, in the order of insertion. A failed query sends ' +
      '`{"type":"error","message":"Database query failed"}`, and the stream goes on. ' +
      'With `resets=true`, an event named `reset` says that rows sent earlier may be gone. ' +
      'With `follow=false`, an event named `end` ends the response at the log’s present end.',
    content: { 'text/event-stream': { schema: { type: 'string' } } },
  })
  @ApiErrors({ 400: 'tail must be a whole number from 0 to 100000' })
  follow(
    @Query() query: LogStreamQuery,
    @Headers(LAST_EVENT_ID) lastEventId: string | undefined,
    @Res() response: Response,
  ): Promise<void> {
    return this.streams.serve(response, (signal) => this.logs.follow(query, lastEventId, signal));
  }
}
