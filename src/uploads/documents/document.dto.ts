import { ApiProperty, ApiPropertyOptional } from '@nestjs/swagger';
import {
  DOCUMENT_DIRECTIONS,
  DOCUMENT_STATUSES,
  type DocumentDirection,
  type DocumentStatus,
} from '../../platform/database/entities/document.entity.js';
import { PageQuery } from '../../platform/http/paging.dto.js';
import { ChoiceField, FilterField } from '../../platform/http/request-fields.js';
import { BlankMeansNone } from '../blank-means-none.js';

const NullableText = (description?: string) =>
  ApiProperty({ type: String, nullable: true, description });

export class DocumentQuery extends PageQuery {
  @FilterField()
  id?: string;

  @FilterField()
  taskId?: string;

  @FilterField()
  projectId?: string;

  @ChoiceField(DOCUMENT_STATUSES, { presence: 'optional' })
  @BlankMeansNone()
  status?: DocumentStatus;

  @ChoiceField(DOCUMENT_DIRECTIONS, { presence: 'optional' })
  @BlankMeansNone()
  direction?: DocumentDirection;

  @FilterField('Words, or their beginnings, that must all be in the name or the text.')
  search?: string;
}

export class DocumentDto {
  @ApiProperty()
  id!: string;

  @NullableText()
  taskId!: string | null;

  @NullableText()
  projectId!: string | null;

  @ApiProperty({ description: 'The name on disk.' })
  filename!: string;

  @ApiProperty({ example: 'price list.pdf' })
  originalName!: string;

  @ApiProperty({ description: 'As it was declared.', example: 'application/pdf' })
  mimeType!: string;

  @ApiProperty({ type: 'integer', description: 'In bytes.' })
  size!: number;

  @ApiProperty({ description: 'Where the file was first stored. The Cell may have moved since.' })
  storagePath!: string;

  @ApiProperty({ type: 'integer' })
  version!: number;

  @ApiProperty({ enum: DOCUMENT_DIRECTIONS })
  direction!: DocumentDirection;

  @NullableText()
  category!: string | null;

  @ApiProperty({ enum: DOCUMENT_STATUSES })
  status!: DocumentStatus;

  @NullableText('In a list, only its start.')
  extractedText!: string | null;

  @NullableText()
  processedPath!: string | null;

  @NullableText('Why there is no text, or not all of it.')
  processingError!: string | null;

  @ApiProperty()
  createdAt!: Date;

  @ApiProperty()
  updatedAt!: Date;

  @NullableText()
  taskTitle!: string | null;

  @NullableText()
  projectName!: string | null;

  @NullableText('The workflow of its task.')
  workflowId!: string | null;

  @NullableText()
  workflowName!: string | null;

  @ApiProperty({ type: 'integer', nullable: true })
  workflowRunNumber!: number | null;
}

export class SnippetSegmentDto {
  @ApiProperty({ description: 'Plain text, never markup.' })
  text!: string;

  @ApiProperty({ description: 'Whether this is what was searched for.' })
  match!: boolean;
}

export class ListedDocumentDto extends DocumentDto {
  @ApiProperty({ description: 'Whether the document has more text than `extractedText` here.' })
  hasMoreText!: boolean;

  @ApiPropertyOptional({
    type: [SnippetSegmentDto],
    description: 'With `search`: the passage around the first match, in the text or else the name.',
  })
  snippet?: SnippetSegmentDto[];
}
