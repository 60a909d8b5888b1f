import { NestFactory } from '@nestjs/core';
import { AppModule } from '../../app.module.js';
import { assertDatabaseUsable } from '../../engine/live-database.js';
import type { AppConfig } from '../../platform/config/app-config.js';
import { OperationsService } from '../../platform/operations/operations.service.js';
import type { CreatedBundleDto } from '../../recovery/recovery.dto.js';
import { RecoveryService } from '../../recovery/recovery.service.js';
import { withProgressBar } from '../output.js';
import { requireCell } from '../with-cell.js';
import { onInterrupt } from './recovery-context.js';

/**
 * Runs in this process even beside a server, because the destination, the key and the credentials
 * are this command's own. The locks that it needs hold across processes.
 */
export async function createBundle(
  config: AppConfig,
  options: { allowEmptyDestination?: boolean },
): Promise<CreatedBundleDto> {
  requireCell(config.cell);
  await assertDatabaseUsable(config.cell);
  const app = await NestFactory.createApplicationContext(AppModule.forRoot(config), {
    logger: false,
    abortOnError: false,
  });
  const operations = app.get(OperationsService);
  // As when a server stops, but the database stays open until the operation has cleared up.
  onInterrupt(() => void operations.windDown());
  try {
    return await withProgressBar(
      () => operations.list().findLast(({ status }) => status === 'running'),
      () => app.get(RecoveryService).create(options),
    );
  } finally {
    await app.close();
  }
}
