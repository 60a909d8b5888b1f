import { pipeline } from 'node:stream/promises';
import { Controller, Get, HttpCode, Param, Post, Query, Req, Res } from '@nestjs/common';
import {
  ApiBody,
  ApiConsumes,
  ApiCreatedResponse,
  ApiOkResponse,
  ApiOperation,
  ApiParam,
  ApiTags,
} from '@nestjs/swagger';
import { create as contentDisposition } from 'content-disposition';
import type { Request, Response } from 'express';
import { ignoring } from '../../engine/base/errors.js';
import {
  type Download,
  SNAPSHOT_EXISTS,
  SNAPSHOT_INCOMPLETE,
  SNAPSHOT_NOT_FOUND,
  SnapshotReader,
  Snapshots,
} from '../../engine/snapshots/index.js';
import { ApiErrors, invalidForm, noFile } from '../../platform/http/api-errors.js';
import { FailsWith } from '../../platform/http/error.filter.js';
import { ApiSnapshotId, SnapshotDto } from '../snapshot.dto.js';
import { VerificationDto } from '../verification.dto.js';
import { uploadArchive } from './archive-upload.js';
import { UNREADABLE } from './compare.controller.js';
import { ImportSnapshotDto, SnapshotFilesDto, SnapshotFilesQuery } from './snapshot-tools.dto.js';

const bytesOf = (type: string) => ({
  content: { [type]: { schema: { type: 'string', format: 'binary' } } },
});

@ApiTags('Snapshot tools')
@Controller('api/snapshots')
export class SnapshotToolsController {
  constructor(
    private readonly reader: SnapshotReader,
    private readonly snapshots: Snapshots,
  ) {}

  @Post(':id/verify')
  @HttpCode(200)
  @ApiOperation({ summary: 'Check every hash and the database’s integrity' })
  @ApiSnapshotId()
  @ApiOkResponse({ type: VerificationDto })
  @ApiErrors({ 400: SNAPSHOT_INCOMPLETE, 404: SNAPSHOT_NOT_FOUND })
  @FailsWith('Failed to verify snapshot')
  verify(@Param('id') id: string): Promise<VerificationDto> {
    return this.snapshots.verify(id);
  }

  @Get(':id/files')
  @ApiOperation({ summary: 'Browse a snapshot’s files' })
  @ApiSnapshotId()
  @ApiOkResponse({ type: SnapshotFilesDto })
  @ApiErrors({ 400: UNREADABLE, 404: SNAPSHOT_NOT_FOUND })
  @FailsWith('Failed to read snapshot')
  files(@Param('id') id: string, @Query() query: SnapshotFilesQuery): Promise<SnapshotFilesDto> {
    return this.reader.files(id, query);
  }

  @Get(':id/files/*path')
  @ApiOperation({ summary: 'Download one file from a snapshot' })
  @ApiSnapshotId()
  @ApiParam({
    name: 'path',
    type: String,
    description: 'As listed; its slashes may be encoded or not.',
  })
  @ApiOkResponse({ description: 'The file.', ...bytesOf('application/octet-stream') })
  @ApiErrors({ 400: UNREADABLE, 404: [SNAPSHOT_NOT_FOUND, 'File not found'] })
  @FailsWith('Failed to read snapshot')
  async file(
    @Param('id') id: string,
    @Param('path') segments: string[],
    @Res() response: Response,
  ): Promise<void> {
    await send(
      response,
      'application/octet-stream',
      await this.reader.file(id, segments.join('/')),
    );
  }

  @Get(':id/database')
  @ApiOperation({
    summary: 'Download a snapshot’s database as one SQLite file',
    description: 'Unlike a diff, it masks no secret.',
  })
  @ApiSnapshotId()
  @ApiOkResponse({ description: 'The database.', ...bytesOf('application/vnd.sqlite3') })
  @ApiErrors({ 400: UNREADABLE, 404: SNAPSHOT_NOT_FOUND })
  @FailsWith('Failed to read snapshot')
  async database(@Param('id') id: string, @Res() response: Response): Promise<void> {
    await send(response, 'application/vnd.sqlite3', await this.reader.database(id));
  }

  @Get(':id/archive')
  @ApiOperation({ summary: 'Download a whole snapshot as one tar' })
  @ApiSnapshotId()
  @ApiOkResponse({ description: 'The archive, unencrypted.', ...bytesOf('application/x-tar') })
  @ApiErrors({ 400: UNREADABLE, 404: SNAPSHOT_NOT_FOUND })
  @FailsWith('Failed to read snapshot')
  async archive(@Param('id') id: string, @Res() response: Response): Promise<void> {
    await send(response, 'application/x-tar', await this.reader.archive(id));
  }

  @Post('import')
  @ApiOperation({ summary: 'Add a snapshot from another Cell, once it has been verified' })
  @ApiConsumes('multipart/form-data')
  @ApiBody({ type: ImportSnapshotDto })
  @ApiCreatedResponse({ type: SnapshotDto })
  @ApiErrors({
    400: [noFile().message, invalidForm().message, 'The archive is damaged: it is cut short.'],
    409: SNAPSHOT_EXISTS,
    413: 'Archive too large (max 256 GiB in 300000 files)',
  })
  @FailsWith('Failed to import snapshot')
  import(
    @Req() request: Request,
    @Res({ passthrough: true }) response: Response,
  ): Promise<SnapshotDto> {
    const totalBytes = Number(request.get('content-length')) || undefined;
    return this.snapshots.import(
      (receive) => uploadArchive(request, response, receive),
      totalBytes,
    );
  }
}

async function send(
  response: Response,
  type: string,
  { name, sizeBytes, content }: Download,
): Promise<void> {
  response.set({
    'Content-Type': type,
    'Content-Length': String(sizeBytes),
    'Content-Disposition': contentDisposition(name),
    'X-Content-Type-Options': 'nosniff',
  });
  await pipeline(content, response).catch(
    ignoring('ERR_STREAM_PREMATURE_CLOSE', 'ERR_STREAM_UNABLE_TO_PIPE'),
  );
}
