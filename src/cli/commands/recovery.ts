import { basename, dirname } from 'node:path';
import type { Command } from 'commander';
import prettyBytes from 'pretty-bytes';
import { cellLayout } from '../../engine/base/cell-layout.js';
import { pathExists, resolveUserPath } from '../../engine/base/io/paths.js';
import type {
  BundleAnswer,
  BundleChoice,
  BundleView,
  Receipt,
  RecoveryStatus,
} from '../../engine/offsite/index.js';
import type { Texts } from '../../engine/policy/setting-types.js';
import { RETENTION_SETTINGS, type RetentionSettings } from '../../engine/policy/settings.js';
import { bundleSetup } from '../config.js';
import { openCell } from '../open-cell.js';
import { addCommand, addRetentionFlags, rootAsOption, takeOverOption } from '../options.js';
import { describePlan, type JsonFlag, lines, print, printable, table } from '../terminal.js';
import { LATEST } from './snapshot.js';
import { describeWriter, takeOverRestored } from './take-over.js';

const OPTIONS = {
  out: ['--out <path>', 'the new key file (RELAY_RECOVERY_KEY_FILE)'],
  destination: [
    '--destination <address>',
    'a folder or s3://bucket/prefix (RELAY_RECOVERY_DESTINATION)',
  ],
  keyFile: ['--key-file <path>', 'the key (RELAY_RECOVERY_KEY_FILE)'],
  cellId: ['--cell-id <id>', 'the Cell that the bundles belong to (RELAY_CELL_ID)'],
  bundle: ['--bundle <bundle>', 'a path, an s3:// address, a name at the destination, or "latest"'],
  target: [
    '--target-data-dir <path>',
    'a missing or empty directory (default: the data directory)',
  ],
  compatible: [
    '--relay-compatible',
    'hold only what stock Relay restores (RELAY_RECOVERY_COMPATIBLE)',
  ],
  allowEmpty: ['--allow-empty-destination', 'go on although the earlier bundles are gone'],
  dryRun: ['--dry-run', 'show what would be removed, and remove nothing'],
  fingerprint: ['--fingerprint <hex>', 'refuse unless the key has this fingerprint'],
  skipDamaged: ['--skip-damaged', 'show the readable receipts although others are damaged'],
} as const;

type OptionName = keyof typeof OPTIONS;

const TO_OPEN: OptionName[] = ['bundle', 'keyFile', 'destination', 'cellId'];

const TO_LIST: OptionName[] = ['destination', 'cellId'];

interface Flags extends JsonFlag, Partial<Texts<typeof RETENTION_SETTINGS>> {
  out?: string;
  bundle?: string;
  targetDataDir?: string;
  rootAs?: string;
  takeOver?: boolean;
  allowEmptyDestination?: boolean;
  skipDamaged?: boolean;
  fingerprint?: string;
  dryRun?: boolean;
}

const offsite = () => import('../../engine/offsite/index.js');

export function addRecoveryCommands(program: Command): void {
  const recovery = program.command('recovery').description('encrypted recovery bundles');
  const key = recovery.command('key').description('the key that opens the bundles');
  const lineage = recovery
    .command('lineage')
    .description('bundles that this Cell does not descend from');
  const add = (name: string, description: string, options: OptionName[], parent = recovery) =>
    options.reduce(
      (command, option) => command.option(OPTIONS[option][0], OPTIONS[option][1]),
      addCommand(parent, name, description),
    );

  add('create', 'make a key; never overwrites', ['out'], key).action(createKey);
  add(
    'acknowledge',
    'confirm that the key was changed on purpose',
    ['fingerprint', 'keyFile', ...TO_LIST],
    key,
  ).action(acknowledgeKey);
  add(
    'acknowledge',
    'confirm that this Cell is not meant to continue another Cell’s bundles',
    TO_LIST,
    lineage,
  ).action(acknowledgeLineage);
  add('create', 'make a bundle, and check the stored copy', [
    ...TO_LIST,
    'keyFile',
    'compatible',
    'allowEmpty',
  ]).action(create);
  add('list', 'list the bundles at the destination', TO_LIST).action(list);
  add('verify', 'authenticate a bundle, and check its hashes and databases', TO_OPEN).action(
    (flags: Flags, command: Command) => check('verify', flags, command),
  );
  add('drill', 'verify a bundle, and extract its files apart from the Cell', TO_OPEN).action(
    (flags: Flags, command: Command) => check('drill', flags, command),
  );
  add('restore', 'make a new Cell from a bundle', [...TO_OPEN, 'target'])
    .addOption(rootAsOption())
    .addOption(takeOverOption())
    .action(restore);
  add('status', 'show the set-up and the latest receipts', ['skipDamaged']).action(status);
  for (const command of [
    add('retention', 'show which bundles retention keeps, and why', TO_LIST).action(retention),
    add('prune', 'remove old bundles of one Cell', [...TO_LIST, 'dryRun']).action(prune),
  ]) {
    // Relay's scripts know a bad limit by its code, so the action checks the values.
    for (const option of addRetentionFlags(command, RETENTION_SETTINGS).options)
      option.parseArg = undefined;
  }
}

async function createKey(flags: Flags, command: Command) {
  const { config } = await bundleSetup(command, true, { keyFile: flags.out });
  const { createKeyFile, keyFileOf } = await offsite();
  const keyFingerprint = await createKeyFile(keyFileOf(config.recovery), config.cell);
  print(
    flags,
    { keyFingerprint },
    () =>
      `Fingerprint: ${keyFingerprint}\nKeep a copy of the key away from this machine. Without it no bundle can be opened.`,
  );
}

async function acknowledgeKey(flags: Flags, command: Command) {
  const keyFingerprint = flags.fingerprint;
  await openCell(command, await bundleSetup(command, false), async (cell) => {
    const { bundles } = cell.audited('recovery key acknowledge', { keyFingerprint });
    print(flags, await bundles.acknowledgeKey(keyFingerprint), describeKeyChange);
  });
}

async function acknowledgeLineage(flags: Flags, command: Command) {
  await openCell(command, await bundleSetup(command, false), async (cell) =>
    print(
      flags,
      await cell.audited('recovery lineage acknowledge').bundles.acknowledgeLineage(),
      ({ bundles }) => `Acknowledged: ${bundles} bundle(s) of other lines. They are never pruned.`,
    ),
  );
}

async function create(flags: Flags, command: Command) {
  const { allowEmptyDestination = false } = flags;
  await openCell(command, await bundleSetup(command, false), async (cell) => {
    const { assertDatabaseUsable } = await import('../../engine/snapshots/index.js');
    await assertDatabaseUsable(cell.config.cell);
    const answer = await cell.showingProgress('bundle', () =>
      cell.call.bundles.create({ allowEmptyDestination }),
    );
    print(flags, answer, describeOutcome);
  });
}

async function list(flags: Flags, command: Command) {
  const { anyCell, ...setup } = await bundleSetup(command, false);
  await openCell(command, { ...setup, ifMissing: 'proceed' }, async ({ call }) =>
    print(flags, await call.bundles.list({ anyCell }), describeBundles),
  );
}

async function check(operation: 'verify' | 'drill', flags: Flags, command: Command) {
  const { choice, ...setup } = await chooseBundle(command, false);
  await openCell(command, { ...setup, ifMissing: 'proceed' }, async (cell) => {
    const answer = await cell.showingProgress(`bundle-${operation}`, () =>
      cell.call.bundles.check(operation, choice),
    );
    print(flags, answer, describeOutcome);
  });
}

async function restore(flags: Flags, command: Command) {
  const { choice, config } = await chooseBundle(command, true);
  const { targetDataDir, rootAs } = flags;
  const target = targetDataDir ? cellLayout(resolveUserPath(targetDataDir)) : config.cell;
  const answer = await openCell(command, { here: true, config, ifMissing: 'proceed' }, (cell) =>
    cell.showingProgress('bundle-restore', () =>
      cell.call.bundles.restore(target, { ...choice, rootAs }),
    ),
  );
  // The new Cell's bundles go under the id of the bundle that it came from.
  const { cellId } = answer.receipt;
  const takenOver = flags.takeOver
    ? await takeOverRestored(command, { ...config, cellId: cellId ?? config.cellId }, target.root)
    : undefined;
  const needsCellId = cellId && !(await offsite()).isSameCell(cellId, 'local');
  print(flags, { ...answer, takenOver }, () =>
    lines(
      describeOutcome(answer),
      needsCellId ? printable(`Serve it with RELAY_CELL_ID=${cellId}`) : [],
      describeWriter(target.root, takenOver),
    ),
  );
}

async function status({ json, skipDamaged }: Flags, command: Command) {
  const { config } = await bundleSetup(command, true);
  await openCell(command, { here: true, config, ifMissing: 'proceed' }, async ({ call }) =>
    print({ json }, await call.bundles.status({ skipDamaged }), describeStatus),
  );
}

async function retention(flags: Flags, command: Command) {
  await showPlan(await rulesOf(flags), flags, command);
}

async function prune(flags: Flags, command: Command) {
  const given = await rulesOf(flags);
  const limits = [given.maxCount, given.maxAgeDays].filter((limit) => limit !== undefined);
  if (Object.keys(given).length === 0) throw (await offsite()).recoveryError('RETENTION_REQUIRED');
  // A zero could mean "keep none" as well as "no limit".
  if (limits.includes(0)) throw (await offsite()).recoveryError('RETENTION_INVALID');
  // A limit that is given stands alone, so that the stored other one removes nothing unasked.
  const rules = limits.length > 0 ? { maxCount: 0, maxAgeDays: 0, ...given } : given;
  if (flags.dryRun) return showPlan(rules, flags, command);

  const setup = await bundleSetup(command, false);
  const pruned = await openCell(command, { ...setup, ifMissing: 'proceed' }, (cell) =>
    cell.showingProgress('bundle-prune', () =>
      cell.audited('recovery prune', rules).bundles.prune(rules),
    ),
  );
  print(flags, pruned, ({ removed }) => lines(`Pruned: ${removed.length}`, removed));
}

async function showPlan(rules: Partial<RetentionSettings>, flags: Flags, command: Command) {
  const setup = await bundleSetup(command, false);
  await openCell(command, { ...setup, ifMissing: 'proceed' }, async ({ call }) =>
    print(flags, await call.bundles.retention(rules), describePlan),
  );
}

async function rulesOf(flags: Flags): Promise<Partial<RetentionSettings>> {
  const { parseSettings } = await import('../../engine/store/index.js');
  try {
    return parseSettings(RETENTION_SETTINGS, flags);
  } catch {
    throw (await offsite()).recoveryError('RETENTION_INVALID');
  }
}

/** `--bundle` is a path, an `s3://` address, a name at the destination, or `latest`. */
async function chooseBundle(command: Command, mustRunHere: boolean) {
  const { bundle } = command.opts<Flags>();
  if (bundle === undefined)
    throw (await offsite()).recoveryError('INPUT_INVALID', '--bundle is required.');
  const isPath = bundle !== LATEST && (bundle.includes('/') || pathExists(bundle));
  const { here, config, anyCell, namesCell } = await bundleSetup(command, mustRunHere || isPath);
  const { destination, s3PathStyle } = config.recovery;
  // Without a destination, neither this command's nor a server's, a bare name is that of a file.
  const isName = bundle === LATEST || (!isPath && (Boolean(destination) || !(here || anyCell)));
  const choice: BundleChoice = isName
    ? { bundleFile: bundle, anyCell }
    : {
        bundleFile: basename(bundle),
        address: (await offsite()).addressOf(dirname(bundle), s3PathStyle),
        anyCell: !namesCell,
      };
  return { here, config, choice };
}

/** The first four lines are Relay's, which scripts read. */
function describeOutcome({ receipt, warnings = [] }: BundleAnswer): string {
  const { status, reasonCode, bundleFile, durationMs, leftOut = [] } = receipt;
  return [
    `Status: ${status}`,
    `Reason: ${reasonCode}`,
    `Bundle: ${bundleFile}`,
    `Duration: ${durationMs}ms`,
    ...(leftOut.length > 0 ? [`Left out: ${leftOut.join(', ')}`] : []),
    ...warnings.map((warning) => `Warning: ${warning}`),
  ]
    .map(printable)
    .join('\n');
}

function describeStatus(status: RecoveryStatus): string {
  const { destinationConfigured, keyConfigured, latest, receipts, damagedReceipts = [] } = status;
  const posture = (configured: boolean) => (configured ? 'configured' : 'not configured');
  const row = (receipt: Receipt) => [
    receipt.startedAt,
    receipt.operation,
    receipt.reasonCode,
    receipt.bundleFile,
  ];
  return [
    `Destination: ${posture(destinationConfigured)}`,
    `Key: ${posture(keyConfigured)}`,
    ...(latest
      ? [
          describeOutcome({ receipt: latest }),
          '',
          table(['STARTED', 'OPERATION', 'REASON', 'BUNDLE'], receipts.map(row)),
        ]
      : ['No receipts yet.']),
    ...damagedReceipts.map((name) => printable(`Damaged receipt: ${name}`)),
  ].join('\n');
}

function describeBundles({ bundles }: { bundles: BundleView[] }): string {
  if (bundles.length === 0) return 'No bundles.';
  return table(
    ['BUNDLE', 'SIZE', 'VERIFIED', 'KEY', 'NOTE'],
    bundles.map(({ bundleFile, sizeBytes, verified, keyFingerprint, own, damaged }) => [
      bundleFile,
      prettyBytes(sizeBytes),
      verified ? 'yes' : 'no',
      keyFingerprint ?? '',
      [damaged && 'damaged', !own && 'another line'].filter(Boolean).join(', '),
    ]),
  );
}

function describeKeyChange({
  keyFingerprint,
  retired,
}: {
  keyFingerprint: string;
  retired: string[];
}): string {
  const outcome =
    retired.length > 0
      ? `Retention may now remove the bundles of ${retired.join(', ')}. Until it has, they need their old key.`
      : 'No bundle has another key that was waiting for this.';
  return `Fingerprint: ${keyFingerprint}\n${outcome}`;
}
