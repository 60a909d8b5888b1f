import {
  Body,
  Controller,
  Delete,
  Get,
  HttpCode,
  Param,
  Patch,
  Post,
  Query,
  Res,
} from '@nestjs/common';
import {
  ApiAcceptedResponse,
  ApiBody,
  ApiNoContentResponse,
  ApiOkResponse,
  ApiOperation,
  ApiTags,
} from '@nestjs/swagger';
import type { Response } from 'express';
import { ApiErrors } from '../../platform/http/api-errors.js';
import { FailsWith } from '../../platform/http/error.filter.js';
import { JsonBody } from '../../platform/http/json-body.js';
import { PAGE_HEADERS, pageBody } from '../../platform/http/paging.dto.js';
import { ApiDownload, sendDownload } from '../download.js';
import { documentNotFound, fileNotFound } from '../upload.errors.js';
import { UploadsService } from '../uploads.service.js';
import {
  DocumentDto,
  DocumentQuery,
  ListedDocumentDto,
  UpdateDocumentDto,
} from './document.dto.js';
import { DocumentsService } from './documents.service.js';

@ApiTags('Documents')
@Controller('api/documents')
export class DocumentsController {
  constructor(
    private readonly documents: DocumentsService,

    private readonly uploads: UploadsService,
  ) {}

  @Get()
  @ApiOperation({
    summary: 'List documents, newest first, or search them, best match first',
    description:
      '`extractedText` holds the first 2,000 characters. A search first indexes what has ' +
      'changed, also by Relay, so it takes longer after many changes.',
  })
  @ApiOkResponse({ type: [ListedDocumentDto], headers: PAGE_HEADERS })
  @ApiErrors({ 400: 'direction must be one of the following values: input, output' })
  async list(
    @Query() query: DocumentQuery,
    @Res({ passthrough: true }) response: Response,
  ): Promise<ListedDocumentDto[]> {
    return pageBody(response, await this.documents.list(query));
  }

  @Get(':id')
  @ApiOperation({ summary: 'Get a document with all of its text' })
  @ApiOkResponse({ type: DocumentDto })
  @ApiErrors({ 404: documentNotFound().message })
  get(@Param('id') id: string): Promise<DocumentDto> {
    return this.documents.get(id);
  }

  @Patch(':id')
  @JsonBody()
  @ApiOperation({ summary: 'Rename a document, move it to a project or task, or set its charset' })
  @ApiBody({
    type: UpdateDocumentDto,
    examples: {
      rename: { value: { originalName: 'prices, spring.pdf' } },
      detach: { value: { taskId: null, projectId: null } },
    },
  })
  @ApiOkResponse({ type: DocumentDto })
  @ApiErrors({
    400: 'charset must be the name of a charset, such as utf-8, windows-1251 or shift_jis',
    404: [documentNotFound().message, 'Task not found: <id>', 'Project not found: <id>'],
  })
  async update(@Param('id') id: string, @Body() changes: UpdateDocumentDto): Promise<DocumentDto> {
    await this.documents.update(id, changes);
    return this.documents.get(id);
  }

  @Post(':id/extract')
  @HttpCode(202)
  @ApiOperation({ summary: 'Extract a document’s text again' })
  @ApiAcceptedResponse({ type: DocumentDto, description: 'It keeps its text until it is read.' })
  @ApiErrors({ 404: [documentNotFound().message, fileNotFound().message] })
  async extract(@Param('id') id: string): Promise<DocumentDto> {
    await this.documents.extractAgain(id);
    return this.documents.get(id);
  }

  @Get(':id/file')
  @ApiOperation({ summary: 'Download a document’s file' })
  @ApiDownload()
  @ApiErrors({ 404: [documentNotFound().message, fileNotFound().message] })
  async download(@Param('id') id: string, @Res() response: Response): Promise<void> {
    await sendDownload(response, await this.documents.fileOf(id));
  }

  @Delete(':id')
  @HttpCode(204)
  @FailsWith('Failed to delete document')
  @ApiOperation({ summary: 'Delete a document, and its file if it has one' })
  @ApiNoContentResponse({ description: 'It is gone. A file that another document shares is kept.' })
  @ApiErrors({ 404: documentNotFound().message })
  remove(@Param('id') id: string): Promise<void> {
    return this.uploads.removeDocument(id);
  }
}
