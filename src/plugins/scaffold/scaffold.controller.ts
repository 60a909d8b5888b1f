import { Body, Controller, HttpCode, HttpStatus, Post } from '@nestjs/common';
import {
  ApiBody,
  ApiOkResponse,
  ApiOperation,
  type ApiResponseSchemaHost,
  ApiTags,
} from '@nestjs/swagger';
import { z } from 'zod';
import { parseFields } from '../../platform/definitions/fields.js';
import { ApiErrors } from '../../platform/http/api-errors.js';
import { ErrorBody, type ErrorRenderer, standardBody } from '../../platform/http/error.filter.js';
import { JsonBody } from '../../platform/http/json-body.js';
import { ScaffoldResultDto, scaffoldSchema } from './scaffold.dto.js';
import { ScaffoldService } from './scaffold.service.js';

const MALFORMED = { error: 'Malformed JSON body', code: 'bad_request' };

const EXAMPLE = {
  id: 'stock-tools',
  name: 'Stock tools',
  description: 'Answers questions about the storeroom.',
  tools: [
    {
      name: 'count_stock',
      description: 'How much of an item is left.',
      inputSchema: { type: 'object', properties: { item: { type: 'string' } }, required: ['item'] },
    },
  ],
};

const scaffoldError: ErrorRenderer = (problem) => {
  const { code, message, detail } = problem.error;
  if (code === 'JSON_INVALID') return { ...MALFORMED, detail };
  if (problem.status === 500 && code !== 'write_failed')
    return { error: message, code: 'internal_error' };
  return standardBody(problem);
};

@ApiTags('Plugins')
@Controller('api/plugins/scaffold')
export class ScaffoldController {
  constructor(private readonly scaffolder: ScaffoldService) {}

  @Post()
  @HttpCode(HttpStatus.OK)
  @JsonBody()
  @ErrorBody(scaffoldError)
  @ApiOperation({
    summary: 'Write a new plugin with a working MCP server; reload to register it',
    description:
      'The server checks an input schema’s `type`, `enum`, `minimum`, `maximum`, `required`, ' +
      '`properties`, `additionalProperties` and `items`. Any other rule is for the tool to ' +
      'check.',
  })
  @ApiBody({
    schema: z.toJSONSchema(scaffoldSchema, {
      target: 'openapi-3.0',
      io: 'input',
    }) as ApiResponseSchemaHost['schema'],
    examples: { 'One tool': { value: EXAMPLE } },
  })
  @ApiOkResponse({ type: ScaffoldResultDto })
  @ApiErrors({
    400: [
      MALFORMED,
      { error: 'tools[1].name: "count_stock" is repeated', code: 'validation_failed' },
      { error: 'Invalid plugin id "echo-server": id is reserved.', code: 'invalid_id' },
    ],
    409: { error: 'Plugin already exists at …', code: 'already_exists' },
    500: [
      { error: 'Failed to write plugin scaffold to …', code: 'write_failed' },
      { error: 'Any other failure', code: 'internal_error' },
    ],
  })
  scaffold(@Body() body: unknown): Promise<ScaffoldResultDto> {
    return this.scaffolder.scaffold(parseFields(scaffoldSchema, body));
  }
}
