import { Body, Controller, Get, Header, HttpCode, Post } from '@nestjs/common';
import { ApiCreatedResponse, ApiOkResponse, ApiOperation, ApiTags } from '@nestjs/swagger';
import type { Failure } from '../engine/offsite/bundle/recovery-errors.js';
import { ErrorBody } from '../platform/http/error.filter.js';
import { JsonBody } from '../platform/http/json-body.js';
import { ApiRecoveryErrors, recoveryErrorBody } from './recovery-error-body.js';
import { RecoveryStatusService } from './recovery-status.service.js';
import {
  BundleChoiceDto,
  BundleListDto,
  CreatedBundleDto,
  ReceiptResponseDto,
  RecoveryStatusDto,
} from './recovery.dto.js';
import { RecoveryService } from './recovery.service.js';

const OF_DESTINATION: Failure[] = [
  'DESTINATION_REQUIRED',
  'DESTINATION_INVALID',
  'DESTINATION_UNAVAILABLE',
  'CELL_ID_INVALID',
];
const OF_OPERATION: Failure[] = [
  ...OF_DESTINATION,
  'KEY_REQUIRED',
  'KEY_NOT_FOUND',
  'KEY_FILE_INVALID',
  'KEY_PERMISSIONS_UNSAFE',
  'KEY_LENGTH_INVALID',
  'KEY_INSIDE_CELL',
  'KEY_BESIDE_BUNDLE',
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
  constructor(
    private readonly recovery: RecoveryService,
    private readonly statuses: RecoveryStatusService,
  ) {}

  @Get()
  @Header('Cache-Control', 'no-store')
  @ApiOperation({ summary: 'Show whether recovery is set up, and the latest receipts' })
  @ApiOkResponse({ type: RecoveryStatusDto })
  @ApiRecoveryErrors('RECEIPT_INVALID')
  status(): Promise<RecoveryStatusDto> {
    return this.statuses.status();
  }

  @Post()
  @ApiOperation({ summary: 'Make an encrypted bundle, and check the stored copy' })
  @ApiCreatedResponse({ type: CreatedBundleDto })
  @ApiRecoveryErrors(
    ...OF_OPERATION,
    'DESTINATION_INSIDE_CELL',
    'DESTINATION_EMPTY',
    'BUNDLE_TOO_LARGE',
  )
  create(): Promise<CreatedBundleDto> {
    return this.recovery.create();
  }

  @Get('bundles')
  @Header('Cache-Control', 'no-store')
  @ApiOperation({ summary: 'List this Cell’s bundles at the destination' })
  @ApiOkResponse({ type: BundleListDto })
  @ApiRecoveryErrors(...OF_DESTINATION)
  list(): Promise<BundleListDto> {
    return this.recovery.list();
  }

  @Post('verify')
  @HttpCode(200)
  @JsonBody()
  @ApiOperation({ summary: 'Authenticate a bundle, and check its hashes and databases' })
  @ApiOkResponse({ type: ReceiptResponseDto })
  @ApiRecoveryErrors(...OF_CHECK)
  verify(@Body() { bundleFile }: BundleChoiceDto): Promise<ReceiptResponseDto> {
    return this.recovery.check('verify', bundleFile);
  }

  @Post('drill')
  @HttpCode(200)
  @JsonBody()
  @ApiOperation({ summary: 'Verify a bundle, and extract its files apart from the Cell' })
  @ApiOkResponse({ type: ReceiptResponseDto })
  @ApiRecoveryErrors(...OF_CHECK, 'FILE_ARCHIVE_INVALID', 'FILE_ARCHIVE_ENTRY_REFUSED')
  drill(@Body() { bundleFile }: BundleChoiceDto): Promise<ReceiptResponseDto> {
    return this.recovery.check('drill', bundleFile);
  }
}
