import { Injectable } from '@nestjs/common';
import { CodedError, describeError, ignoring } from '../../engine/errors.js';
import type { Problem } from '../../engine/inspect/verify.js';
import { AppConfig } from '../../platform/config/app-config.js';
import { OperationsService } from '../../platform/operations/operations.service.js';
import { Catalogue } from '../catalogue/catalogue.js';
import { SnapshotEngine } from '../snapshot-engine.js';
import type { VerificationDto } from './verification.dto.js';

const DAY_MS = 24 * 3600_000;

@Injectable()
export class VerificationService {
  /** When each distinct file was last read and found sound. */
  private readonly soundAt = new Map<string, number>();

  constructor(
    private readonly config: AppConfig,
    private readonly catalogue: Catalogue,
    private readonly engine: SnapshotEngine,
    private readonly operations: OperationsService,
  ) {}

  /** @param trustForMs Shared parts that were found sound this recently are not read again. */
  verify(id: string, trustForMs = 0): Promise<VerificationDto> {
    return this.catalogue.using(id, (folder) =>
      this.operations.track('snapshot-verify', id, async (progress) => {
        const skip = this.soundSince(Date.now() - trustForMs);
        const { problems, verifiedFiles } = await this.engine.run(
          'verifySnapshot',
          this.config.cell,
          folder,
          { skip },
          progress.handle,
        );
        for (const identity of verifiedFiles) this.soundAt.set(identity, Date.now());
        await this.record(id, problems).catch((error: unknown) => {
          // Damage must not pass for a mere full disk, on which retention goes ahead unverified.
          if (!problems[0]) throw error;
          throw new CodedError('failed', 'SNAPSHOT_DAMAGED', problems[0].message, {
            detail: `That could not be recorded. ${describeError(error)}`,
            cause: error,
          });
        });
        return { ok: problems.length === 0, problems: problems.map(({ message }) => message) };
      }),
    );
  }

  /** Notes the result with the snapshot, and a damaged file with every snapshot that shares it. */
  async record(id: string, problems: Problem[]): Promise<void> {
    const at = new Date().toISOString();
    const damagedFiles = problems.flatMap(({ identity }) => identity ?? []);
    for (const identity of damagedFiles) this.soundAt.delete(identity);

    const note = (folder: string, messages: string[]) =>
      this.catalogue
        .updateState(folder, { verification: { at, problems: messages } })
        .catch(ignoring('ENOENT'));
    await note(
      this.catalogue.folderOf(await this.catalogue.row(id)),
      problems.map(({ message }) => message),
    );
    if (damagedFiles.length === 0) return;
    for (const { row, folder, inspection } of await this.catalogue.entries()) {
      if (row.id === id || !damagedFiles.some((identity) => inspection?.sizes.has(identity)))
        continue;
      await note(folder, [`It shares a damaged file with snapshot ${id}.`]).catch(
        (error: unknown) => {
          if (!inspection?.unreadable) throw error;
        },
      );
    }
  }

  /** No part is trusted for more than a day. */
  private soundSince(time: number): string[] {
    for (const [identity, at] of this.soundAt)
      if (Date.now() - at > DAY_MS) this.soundAt.delete(identity);
    return [...this.soundAt].filter(([, at]) => at > time).map(([identity]) => identity);
  }
}
