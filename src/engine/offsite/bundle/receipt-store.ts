import { readFile, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { type CellLayout, fileStamp } from '../../cell-layout.js';
import { hasCode } from '../../errors.js';
import { listDirectory, makeDirectory, writeJsonDurably } from '../../io/durable.js';
import { parseJson } from '../../io/json-file.js';
import { type Receipt, receiptSchema } from './receipt.js';
import { recoveryError } from './recovery-errors.js';
import { receiptsFolder } from './workspace.js';

const [LISTED, KEPT] = [20, 100];

interface ReceiptFile {
  name: string;
  /** Undefined if the file is damaged. */
  receipt?: Receipt;
}

/** A Cell's receipts. All lists are newest first. */
export class ReceiptStore {
  private readonly folder: string;

  constructor(cell: CellLayout) {
    this.folder = receiptsFolder(cell);
  }

  /** Throws if any receipt is damaged: evidence is never left out silently. */
  async recent(): Promise<Receipt[]> {
    const files = await this.files();
    const damaged = files.find(({ receipt }) => !receipt);
    if (damaged) throw recoveryError('RECEIPT_INVALID', damaged.name);
    return files.flatMap(({ receipt }) => receipt ?? []).slice(0, LISTED);
  }

  async readable(): Promise<Receipt[]> {
    return (await this.files()).flatMap(({ receipt }) => receipt ?? []);
  }

  /** Also removes old receipts, but never the last of an outcome, however many others follow it. */
  async add(receipt: Receipt): Promise<void> {
    const name = `${fileStamp(new Date(receipt.startedAt))}-${receipt.operationId}.json`;
    await makeDirectory(this.folder, 0o700);
    await writeJsonDurably(join(this.folder, name), receipt);

    const outcomes = new Set<string>();
    for (const [position, file] of (await this.files()).entries()) {
      if (!file.receipt) continue;
      const outcome = `${file.receipt.operation} ${file.receipt.status}`;
      if (position >= KEPT && outcomes.has(outcome) && file.name !== name)
        await rm(join(this.folder, file.name), { force: true });
      outcomes.add(outcome);
    }
  }

  private async files(): Promise<ReceiptFile[]> {
    const names = (await listDirectory(this.folder)).filter((name) => /^[^.].*\.json$/.test(name));
    const files: ReceiptFile[] = [];
    for (const name of names.sort().reverse()) {
      try {
        const text = await readFile(join(this.folder, name), 'utf8');
        files.push({ name, receipt: receiptSchema.safeParse(parseJson(text)).data });
      } catch (error) {
        // One that is gone has just been pruned.
        if (!hasCode(error, 'ENOENT')) files.push({ name });
      }
    }
    return files;
  }
}
