import { Command } from 'commander';
import prettyBytes from 'pretty-bytes';
import { AggregatorRegistry, Gauge, Registry } from 'prom-client';
import { z } from 'zod';
import { forEachLimited } from '../../engine/base/concurrency.js';
import { CodedError, describeError, hasCode, toCodedError } from '../../engine/base/errors.js';
import { namingCell } from '../../engine/policy/command-text.js';
import { VERDICTS } from '../../engine/policy/verdict.js';
import { stateGauges, timelineGauges, vaultGauges } from '../../monitoring/metrics/gauges.js';
import { verdictInWords } from '../commands/status.js';
import { commandConfig } from '../config.js';
import { openCell } from '../open-cell.js';
import { INTERRUPTED, ownerTasks } from '../owner/as-owner.js';
import { otherOwnerOf } from '../owner/owner.js';
import { rememberedCells } from '../remembered-cells.js';
import { lines, localTime, printable, table } from '../terminal.js';
import { cellGrant, readHost } from './host.js';
import { isCellName, nameAt, namesFound, type Pattern, rootOf } from './pattern.js';
import type * as Self from './status.js';

const CELLS_AT_ONCE = 3;
const TIMEOUT_MS = 120_000;

/** A Cell can answer in the place of its server, so one that answers nonsense must spoil only its own row. */
const factsSchema = z.object({
  verdict: z.enum(VERDICTS),
  reasons: z.array(z.object({ code: z.string(), message: z.string() })),
  survivesDiskLoss: z.boolean().nullable(),
  lastBackupAt: z.iso.datetime().nullable(),
  /** It is that of the vault which is least behind. */
  offsiteLagSeconds: z.number().nullable(),
  /** It is the size of the last backup. */
  sizeBytes: z.number().nullable(),
  snapshotsBytes: z.number().nullable(),
});

export interface CellRow extends Omit<z.infer<typeof factsSchema>, 'verdict'> {
  name: string;
  dataDir: string;
  /** A Cell that could not be looked at is `unknown`, and its reason says why. */
  verdict: (typeof VERDICTS)[number] | 'unknown';
}

export interface CellReport {
  row: CellRow;
  metrics: object[];
}

/** The remembered Cells, and those of this host, also the ones that `setup` has not yet taken in. */
function allCells(pattern?: Pattern): string[] {
  const hosted = pattern
    ? namesFound(pattern)
        .filter(isCellName)
        .map((name) => rootOf(pattern, name))
    : [];
  return [...new Set([...hosted, ...rememberedCells().map(({ dataDir }) => dataDir)])].sort();
}

export async function reportOnAll(): Promise<CellReport[]> {
  const pattern = readHost()?.pattern;
  const roots = allCells(pattern);
  if (roots.length === 0)
    throw new CodedError('not_found', 'CELL_NOT_FOUND', 'No Cell has been set up by this user', {
      detail: 'run setup for each, or on a Relay Host run this as root.',
    });
  const reports: CellReport[] = [];
  await forEachLimited([...roots.entries()], CELLS_AT_ONCE, async ([at, dataDir]) => {
    const name = (pattern && nameAt(pattern, dataDir)) ?? dataDir;
    try {
      const owner = otherOwnerOf(dataDir);
      const run =
        owner &&
        ownerTasks<typeof Self>('cli/host/status.js', cellGrant(dataDir, owner), {
          timeoutMs: TIMEOUT_MS,
        });
      const { facts, metrics } = await (run ? run('lookAt', name) : lookAt(name, dataDir));
      reports[at] = { row: { name, dataDir, ...facts }, metrics };
    } catch (error) {
      if (hasCode(error, INTERRUPTED)) throw error;
      reports[at] = { row: unknownRow(name, dataDir, error), metrics: [] };
    }
  });
  return reports;
}

function unknownRow(name: string, dataDir: string, error: unknown): CellRow {
  const message = namingCell(describeError(error), dataDir);
  return {
    ...{
      name,
      dataDir,
      verdict: 'unknown',
      reasons: [{ code: toCodedError(error).code, message }],
    },
    survivesDiskLoss: null,
    ...{ lastBackupAt: null, offsiteLagSeconds: null, sizeBytes: null, snapshotsBytes: null },
  };
}

/** @param dataDir By default, it is the Cell of this process's variables. */
export function lookAt(name: string, dataDir?: string) {
  const command = new Command().setOptionValue('dataDir', dataDir);
  return openCell(
    command,
    { database: 'usable', onlyLooks: true, config: commandConfig(command) },
    async ({ call }) => {
      const status = await call.protection.status();
      const totals = await call.protection.totals();
      const timeline = await call.timeline.status();
      const { vaults } = await call.vaults.list();
      const lags = vaults.flatMap(({ lagSeconds }) => lagSeconds ?? []);
      const facts = factsSchema.parse({
        ...status,
        lastBackupAt: status.lastSuccess?.at ?? null,
        offsiteLagSeconds: lags.length > 0 ? Math.min(...lags) : null,
        sizeBytes: totals.newest?.sizeBytes ?? null,
        snapshotsBytes: totals.totalBytes,
      });
      const registry = Registry.merge([
        stateGauges(status, totals, []),
        timelineGauges(timeline),
        vaultGauges(vaults),
      ]);
      registry.removeSingleMetric('relay_ops_cell_info');
      // The label comes last, so that nothing a Cell says can pass for its neighbour's.
      const metrics = (await registry.getMetricsAsJSON())
        .filter(({ values }) => values.length > 0)
        .map((metric) => ({
          ...metric,
          values: metric.values.map((one) => ({ ...one, labels: { ...one.labels, cell: name } })),
        }));
      return { facts, metrics };
    },
  );
}

/** These are the server's gauges, each with the label `cell`. */
export function prometheusText(reports: CellReport[]): Promise<string> {
  const registry = AggregatorRegistry.aggregate(reports.map(({ metrics }) => metrics));
  const known = new Gauge({
    name: 'relay_ops_cell_readable',
    help: '1 if the status of the Cell could be read.',
    labelNames: ['cell'],
    registers: [registry],
  });
  for (const { row } of reports) known.labels(row.name).set(Number(row.verdict !== 'unknown'));
  return registry.metrics();
}

export function describeRows(cells: CellRow[]): string {
  const rows = cells.map((cell) => {
    const { name, verdict, lastBackupAt, offsiteLagSeconds, sizeBytes } = cell;
    const none = (word: string) => (verdict === 'unknown' ? '' : word);
    return [
      name,
      verdictInWords(cell),
      lastBackupAt ? localTime(lastBackupAt) : none('never'),
      offsiteLagSeconds === null ? none('no copy') : roughly(offsiteLagSeconds),
      sizeBytes === null ? '' : prettyBytes(sizeBytes),
    ];
  });
  const reasons = cells.flatMap(({ name, reasons: own }) =>
    own.map(({ message }) => printable(`! ${name}: ${message}`)),
  );
  return lines(
    table(['CELL', 'VERDICT', 'LAST BACKUP', 'OFF-SITE LAG', 'SIZE'], rows),
    reasons.length > 0 ? ['', ...reasons] : [],
  );
}

function roughly(seconds: number): string {
  const units = [
    [86_400, 'd'],
    [3600, 'h'],
    [60, 'min'],
  ] as const;
  const [size, unit] = units.find(([length]) => seconds >= 2 * length) ?? [1, 's'];
  return `${Math.ceil(seconds / size)} ${unit}`;
}
