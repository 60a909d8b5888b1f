import { createHash } from 'node:crypto';
import { z } from 'zod';
import { setAsideDatabases } from '../store/ops-database.js';
import type { StateStore } from '../store/state-store.js';
import type { CellLayout } from '../base/cell-layout.js';
import { assessMonitoring } from '../policy/alerting.js';
import type { Assessment } from '../policy/reasons.js';

const FAILURE_KEY = 'alerts.failure';
/** The address is a secret, so the record has only its hash. */
const failureSchema = z.object({ addressHash: z.string(), cause: z.string() });

const hashOf = (address: string) => createHash('sha256').update(address).digest('hex');

/** Brings into the verdict what has gone wrong with this program's own records and alerts. */
export class MonitoringWatch {
  constructor(
    private readonly cell: CellLayout,
    private readonly state: StateStore,
  ) {}

  async assess(): Promise<Assessment> {
    return assessMonitoring({
      setAside: await setAsideDatabases(this.cell),
      alertFailure: this.failure()?.cause,
    });
  }

  /** @param cause Why the alert did not arrive, or undefined if it did. */
  async noteDelivery(address: string, cause?: string): Promise<void> {
    if (cause !== undefined)
      await this.state.set(FAILURE_KEY, { addressHash: hashOf(address), cause });
    else if (this.failure()) await this.state.remove(FAILURE_KEY);
  }

  /** A failure says nothing of an address that has since been replaced or removed. */
  async noteAddress(address: string | undefined): Promise<void> {
    const failure = this.failure();
    if (failure && failure.addressHash !== (address && hashOf(address)))
      await this.state.remove(FAILURE_KEY);
  }

  private failure() {
    return this.state.get(FAILURE_KEY, failureSchema);
  }
}
