import { applyDecorators, type Type } from '@nestjs/common';
import {
  ApiBody,
  ApiCreatedResponse,
  ApiExtraModels,
  ApiPropertyOptional,
  getSchemaPath,
} from '@nestjs/swagger';
import { ApiErrors, ErrorDto } from '../../platform/http/api-errors.js';
import { JsonBody } from '../../platform/http/json-body.js';
import { MAX_BATCH_ROWS } from './batch.pipe.js';

class RowErrorDto extends ErrorDto {
  @ApiPropertyOptional({ type: 'integer', description: 'The refused row, counted from 0.' })
  row?: number;

  @ApiPropertyOptional()
  field?: string;
}

function oneOrMany(dto: Type) {
  const row = { $ref: getSchemaPath(dto) };
  return { oneOf: [row, { type: 'array', items: row, maxItems: MAX_BATCH_ROWS }] };
}

/** A route that takes one row or an array of them, stores all or none, and returns what it stored. */
export function BatchRoute(given: Type, stored: Type, example: object): MethodDecorator {
  return applyDecorators(
    JsonBody(),
    ApiExtraModels(given, stored),
    ApiBody({
      schema: oneOrMany(given),
      examples: { 'one row': { value: example }, batch: { value: [example, example] } },
    }),
    ApiCreatedResponse({ description: 'Stored.', schema: oneOrMany(stored) }),
    ApiErrors(
      {
        400: [
          {
            error: 'Row 3: taskId must be text of at most 200 characters',
            row: 3,
            field: 'taskId',
          },
          'Invalid JSON body',
        ],
        404: { error: 'Task not found: <id>', row: 3, field: 'taskId' },
      },
      RowErrorDto,
    ),
  );
}
