import type { Command } from 'commander';
import prettyBytes from 'pretty-bytes';
import { commandText } from '../../engine/policy/command-text.js';
import type { TimelineSettings } from '../../engine/policy/settings.js';
import type { TimelineStatus } from '../../engine/timeline/index.js';
import { openCell } from '../open-cell.js';
import { addCommand, refuse } from '../options.js';
import type { Wire } from '../server-client.js';
import { type JsonFlag, lines, localTime, print, printable, table } from '../terminal.js';

const MOMENTS_LISTED = 10;
const NEEDS = { database: 'rescuable' } as const;

export function addTimelineCommands(program: Command): void {
  const timeline = program
    .command('timeline')
    .description('the moments between snapshots; restore one with snapshot restore --at');

  addCommand(timeline, 'status', 'show which times can be restored').action(
    (flags: JsonFlag, command: Command) =>
      openCell(command, NEEDS, async ({ call }) =>
        print(flags, await call.timeline.status(), describeStatus),
      ),
  );

  addCommand(timeline, 'moments', 'list what each moment did, with the largest losses first')
    .option('--from <time>', 'only from this time on, such as "2 hours ago"')
    .option('--to <time>', 'only up to this time')
    .option('--limit <n>', 'how many are listed', parseLimit, MOMENTS_LISTED)
    .action(listMoments);

  addCommand(timeline, 'on', 'record the database and the files under serve or run --follow')
    .option('--window <duration>', 'how far back it reaches, such as 48h')
    .action(({ window, json }: JsonFlag & { window?: string }, command: Command) =>
      configure(command, { json }, { enabled: true, window }),
    );

  addCommand(
    timeline,
    'off',
    'stop following; what was recorded stays until its window has passed',
  ).action((flags: JsonFlag, command: Command) => configure(command, flags, { enabled: false }));

  addCommand(timeline, 'verify', 'read all of it; exits 1 if it is damaged').action(
    (flags: JsonFlag, command: Command) =>
      openCell(command, NEEDS, async (cell) => {
        const result = await cell.showingProgress('timeline-verify', () =>
          cell.call.timeline.verify(),
        );
        print(flags, result, ({ ok, moments, problems }) =>
          ok ? `All ${moments} moment(s) are good.` : problems.map(printable).join('\n'),
        );
        if (!result.ok) process.exitCode = 1;
      }),
  );
}

function parseLimit(text: string): number {
  return /^[1-9]\d{0,5}$/.test(text) ? Number(text) : refuse('It must be from 1 to 999999.');
}

async function listMoments(
  flags: JsonFlag & { from?: string; to?: string; limit: number },
  command: Command,
): Promise<void> {
  const { parseTypedTime } = await import('../typed-time.js');
  const [from, to] = [flags.from, flags.to].map((text) =>
    text === undefined ? undefined : parseTypedTime(text),
  );
  await openCell(command, { here: true }, async ({ engine, config }) => {
    const list = await engine.timeline.moments({ from, to, limit: flags.limit, offset: 0 });
    print(flags, list, ({ moments, total }) => {
      const entries = moments.map(({ at, before, summary }) =>
        lines(
          `${localTime(at.toISOString())}  ${printable(summary)}`,
          `  ${commandText(['revert --from', before.toISOString(), '--to', at.toISOString()], config.cell.root)}`,
        ),
      );
      const more = total > moments.length ? [`and ${total - moments.length} more`] : [];
      return total > 0 ? lines(entries, more) : 'The timeline has recorded no change.';
    });
  });
}

function configure(command: Command, flags: JsonFlag, changes: Partial<TimelineSettings>) {
  return openCell(command, NEEDS, async (cell) => {
    const { timeline } = cell.audited(`timeline ${command.name()}`, changes);
    print(flags, await timeline.configure(changes), ({ enabled, window }) =>
      enabled
        ? `The timeline is on, and keeps ${window}.${cell.server ? '' : ' It records while the server runs.'}`
        : 'The timeline is off.',
    );
  });
}

function describeStatus(status: Wire<TimelineStatus>): string {
  const { enabled, following, ranges, lagSeconds, bytes, lastMomentAt, error, damage } = status;
  const state = following ? 'on' : `on, but not recording: ${error ?? 'no follower is running'}`;
  const facts = [
    ['Timeline', enabled ? state : 'off'],
    ...(following ? [['Lag', `${lagSeconds?.toFixed(1) ?? '?'} s`]] : []),
    ['Last moment', lastMomentAt ? localTime(lastMomentAt) : 'none'],
    ['Disk', prettyBytes(bytes)],
    ['Time zone', Intl.DateTimeFormat().resolvedOptions().timeZone],
  ];
  // The times are rounded inwards, so that a time which is copied from here lies in its range.
  const rows = ranges.flatMap(({ from, to }, index) => [
    ...(index > 0 ? [['(gap)', '']] : []),
    [
      localTime(new Date(Math.min(Date.parse(from) + 999, Date.parse(to))).toISOString()),
      localTime(to),
    ],
  ]);
  return [
    table([], facts),
    '',
    rows.length > 0 ? table(['FROM', 'TO'], rows) : 'No time can be restored.',
    ...damage.map(({ problem }) => `  ! ${printable(problem)}`),
  ].join('\n');
}
