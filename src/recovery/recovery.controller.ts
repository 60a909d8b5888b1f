import { Body, Controller, Get, Header, HttpCode, Post, Query } from '@nestjs/common';
import { ApiCreatedResponse, ApiOkResponse, ApiOperation, ApiTags } from '@nestjs/swagger';
import { Bundles, type Failure } from '../engine/offsite/index.js';
import { ErrorBody } from '../platform/http/error.filter.js';
import { JsonBody } from '../platform/http/json-body.js';
import {
  ApiRecoveryErrors,
  OF_DESTINATION,
  OF_KEY,
  recoveryErrorBody,
} from './recovery-error-body.js';
import {
  BundleChoiceDto,
  BundleListDto,
  CreateBundleQueryDto,
  CreatedBundleDto,
  RecoveryStatusDto,
  RecoveryStatusQueryDto,
} from './recovery.dto.js';

const OF_OPERATION: Failure[] = [
  ...OF_DESTINATION,
  ...OF_KEY,
  'BUSY',
  'DATABASE_CORRUPT',
  'AUTH_DATABASE_CORRUPT',
  'DISK_FULL',
];
const OF_CHECK: Failure[] = [
  'JSON_INVALID',
  'INPUT_INVALID',
  'BUNDLE_NAME_INVALID',
  'BUNDLE_NOT_FOUND',
  'BUNDLE_TRUNCATED',
  'FORMAT_UNSUPPORTED',
  'HEADER_INVALID',
  'CELL_MISMATCH',
  'RELAY_VERSION_UNSUPPORTED',
  'AUTHENTICATION_FAILED',
  'ARCHIVE_ENTRY_REFUSED',
  'PAYLOAD_INVALID',
  'PAYLOAD_IDENTITY_MISMATCH',
  'SECRET_ROOT_MISMATCH',
  ...OF_OPERATION,
];

@ApiTags('Recovery')
@ErrorBody(recoveryErrorBody)
@Controller('api/recovery')
export class RecoveryController {
  constructor(private readonly bundles: Bundles) {}

  @Get()
  @Header('Cache-Control', 'no-store')
  @ApiOperation({
    summary: 'Show whether recovery is set up, and the latest receipts',
    description:
      'It lists the newest 20 receipts of `recovery/receipts/`, failures included. That folder ' +
      'keeps the newest 100, and the last of each outcome.',
  })
  @ApiOkResponse({ type: RecoveryStatusDto })
  @ApiRecoveryErrors('INPUT_INVALID', 'RECEIPT_INVALID')
  status(@Query() query: RecoveryStatusQueryDto): Promise<RecoveryStatusDto> {
    return this.bundles.status(query);
  }

  @Post()
  @ApiOperation({ summary: 'Make an encrypted bundle, and check the stored copy' })
  @ApiCreatedResponse({ type: CreatedBundleDto })
  @ApiRecoveryErrors(...OF_OPERATION, 'DESTINATION_INSIDE_CELL', 'BUNDLE_TOO_LARGE')
  create(@Query() options: CreateBundleQueryDto): Promise<CreatedBundleDto> {
    return this.bundles.create(options);
  }

  @Get('bundles')
  @Header('Cache-Control', 'no-store')
  @ApiOperation({ summary: 'List this Cell’s bundles at the destination' })
  @ApiOkResponse({ type: BundleListDto })
  @ApiRecoveryErrors(...OF_DESTINATION)
  list(): Promise<BundleListDto> {
    return this.bundles.list();
  }

  @Post('verify')
  @HttpCode(200)
  @JsonBody()
  @ApiOperation({ summary: 'Authenticate a bundle, and check its hashes and databases' })
  @ApiOkResponse({ type: CreatedBundleDto })
  @ApiRecoveryErrors(...OF_CHECK)
  verify(@Body() { bundleFile }: BundleChoiceDto): Promise<CreatedBundleDto> {
    return this.bundles.check('verify', { bundleFile });
  }

  @Post('drill')
  @HttpCode(200)
  @JsonBody()
  @ApiOperation({ summary: 'Verify a bundle, and extract its files apart from the Cell' })
  @ApiOkResponse({ type: CreatedBundleDto })
  @ApiRecoveryErrors(...OF_CHECK, 'FILE_ARCHIVE_INVALID', 'FILE_ARCHIVE_ENTRY_REFUSED')
  drill(@Body() { bundleFile }: BundleChoiceDto): Promise<CreatedBundleDto> {
    return this.bundles.check('drill', { bundleFile });
  }
}
