import {
  Body,
  Controller,
  Delete,
  Get,
  HttpCode,
  Param,
  Post,
  Res,
  UploadedFile,
  UseInterceptors,
} from '@nestjs/common';
import {
  ApiBody,
  ApiConsumes,
  ApiCreatedResponse,
  ApiNoContentResponse,
  ApiOkResponse,
  ApiOperation,
  ApiParam,
  ApiTags,
} from '@nestjs/swagger';
import type { Response } from 'express';
import { ApiErrors, invalidForm, noFile } from '../platform/http/api-errors.js';
import { FailsWith } from '../platform/http/error.filter.js';
import { CleanupService } from './cleanup/cleanup.service.js';
import { ApiDownload, sendDownload } from './download.js';
import { type ReceivedFile, ReceiveFileInterceptor } from './receive-file.interceptor.js';
import { UploadFinder } from './upload-finder.js';
import { CleanupResultDto, UploadDto, UploadFormDto, UploadLinksDto } from './upload.dto.js';
import { fileNotFound, fileTooLarge } from './upload.errors.js';
import { UploadsService } from './uploads.service.js';

@ApiTags('Uploads')
@Controller('api/uploads')
export class UploadsController {
  constructor(
    private readonly uploads: UploadsService,
    private readonly finder: UploadFinder,
    private readonly cleanup: CleanupService,
  ) {}

  @Post()
  @UseInterceptors(ReceiveFileInterceptor)
  @ApiOperation({ summary: 'Store a file as a document and start extracting its text' })
  @ApiConsumes('multipart/form-data')
  @ApiBody({ type: UploadFormDto })
  @ApiCreatedResponse({ type: UploadDto, description: 'The file and its row are on disk.' })
  @ApiErrors({
    400: [invalidForm().message, noFile().message, fileTooLarge().message],
    404: ['Task not found: <id>', 'Project not found: <id>'],
  })
  upload(
    @UploadedFile() { path, size, originalname, mimetype, charset }: ReceivedFile,
    @Body() links: UploadLinksDto,
  ): Promise<UploadDto> {
    return this.uploads.adopt(
      { path, size },
      { originalName: originalname, mimeType: mimetype, charset, ...links },
    );
  }

  @Post('cleanup')
  @HttpCode(200)
  @ApiOperation({
    summary: 'Delete files that are over 24 hours old and have no document',
    description:
      'It looks only at regular files directly in `uploads/`. The server does this daily for ' +
      'files that are named as uploads are, unless the Cell has no document at all.',
  })
  @ApiOkResponse({ type: CleanupResultDto })
  removeOrphans(): Promise<CleanupResultDto> {
    return this.cleanup.removeOrphans();
  }

  @Get(':id')
  @ApiOperation({
    summary: 'Download an uploaded file',
    description:
      'It is an attachment under its original name, and supports `Range`, `If-Range` and `If- ' +
      'None-Match`.',
  })
  @ApiParam({ name: 'id', description: 'The id, the file name, or the start of either.' })
  @ApiDownload()
  @ApiErrors({ 404: fileNotFound().message })
  async download(@Param('id') id: string, @Res() response: Response): Promise<void> {
    await sendDownload(response, await this.finder.byPrefix(id));
  }

  @Delete(':id')
  @HttpCode(204)
  @FailsWith('Failed to delete file')
  @ApiOperation({ summary: 'Delete an uploaded file and its document' })
  @ApiParam({ name: 'id', description: 'The whole id or file name.' })
  @ApiNoContentResponse({ description: 'Both are gone.' })
  @ApiErrors({ 404: fileNotFound().message })
  remove(@Param('id') id: string): Promise<void> {
    return this.uploads.remove(id);
  }
}
