import { writeFileSync } from 'node:fs';
import type { Command } from 'commander';
import type { ZodType } from 'zod';
import { createProgram } from '../src/cli/program.js';
import { packagePath } from '../src/engine/base/package-info.js';
import { flagOf } from '../src/engine/policy/command-text.js';
import { INTERVAL_RULE } from '../src/engine/policy/interval.js';
import { ADVICE, RISKS } from '../src/engine/policy/remedies.js';
import type { SettingsGroup } from '../src/engine/policy/setting-types.js';
import { SCHEDULES } from '../src/engine/policy/settings.js';
import { environmentSchema } from '../src/platform/config/environment.js';
import { VARIABLES } from '../src/platform/config/variables.js';

// Writes the manual's reference from the code.

export const REFERENCE = packagePath('docs/reference.md');

const code = (text: string) => `\`${text}\``;

/** The cells are not padded, so that a new row changes one line. */
function table(head: string[], rows: string[][]): string {
  const line = (cells: string[]) =>
    `| ${cells.map((cell) => cell.replaceAll('|', '\\|')).join(' | ')} |`;
  return [head, head.map(() => '---'), ...rows].map(line).join('\n');
}

function commandRows(parent: Command, words: string[] = []): string[][] {
  return parent
    .createHelp()
    .visibleCommands(parent)
    .filter((command) => parent.commands.includes(command))
    .flatMap((command) => {
      const name = [...words, command.name()];
      if (command.commands.length > 0) return commandRows(command, name);
      const operands = command.registeredArguments.map((operand) =>
        operand.required ? `<${operand.name()}>` : `[${operand.name()}]`,
      );
      return [[code([...name, ...operands].join(' ')), command.description()]];
    });
}

/** Schedules whose field has the same default and meaning share a row. */
function settingRows(): string[][] {
  const rows = new Map<string, { schedules: string[]; cells: string[] }>();
  for (const [schedule, group] of Object.entries<SettingsGroup>(SCHEDULES)) {
    for (const [field, { fallback, description = '' }] of Object.entries(group)) {
      // The text above the table says these two things once.
      const meaning = description
        .replace(`: ${INTERVAL_RULE}`, '')
        .replace(', or off, or 0.', '. It may be `off`.')
        .replace(' 0 turns this off.', '');
      const cells = [code(flagOf(field)), code(String(fallback)), meaning];
      const schedules = rows.get(cells.join())?.schedules ?? [];
      rows.set(cells.join(), { schedules: [...schedules, schedule], cells });
    }
  }
  return [...rows.values()].map(({ schedules, cells }) => [schedules.join(', '), ...cells]);
}

function variableRows(): string[][] {
  const schemas: Partial<Record<string, ZodType>> = environmentSchema.shape;
  return Object.entries(VARIABLES).map(([name, meaning]) => {
    const fallback = schemas[name]?.safeParse(undefined).data;
    const isShown = ['string', 'number', 'boolean'].includes(typeof fallback);
    return [code(name), isShown ? code(String(fallback)) : '', meaning];
  });
}

const reasonTable = (explanations: Record<string, readonly string[]>) =>
  table(
    ['Code', 'Meaning', 'Remedy'],
    Object.entries(explanations).map(([name, texts]) => [code(name), ...texts]),
  );

export const renderReference =
  () => `<!-- Written by "npm run docs". Edit the code, not this page. -->

# Reference

This page lists the [commands](#commands), [settings](#settings), [variables](#variables) and [reasons](#reasons).
Swagger, at \`/docs\` on the server, has the routes and their fields.

## Commands

Commands work whether or not the server runs, and \`--help\` lists their flags. \`--data-dir\` names the Cell, \`--json\` prints
the result for programs, and \`--wait\` waits up to an hour while the Cell is busy. A failure prints \`CODE: message\` and exits 1.

${table(['`relay-ops …`', 'Use it to'], commandRows(createProgram()))}

## Settings

Settings are stored in the Cell, and travel with its backups. Change one as in \`relay-ops schedule backup --interval 30m\`,
in the console, or through a route that ends in \`/settings\`. \`setup\` replaces several of these defaults. 0 turns a number off.

An interval is a duration from 10 seconds to 10 years, such as \`90s\`, \`1h30m\` or \`2 weeks\`, or a 5-field cron expression in
local time. Case does not matter, so \`1M\` is a minute. A change applies within seconds, and one run makes up for all missed ones.

${table(['Schedule', 'Flag', 'Default', 'Meaning'], settingRows())}

## Variables

A flag wins over its variable, and a wrong value stops the start with a line that names it. A running server does a command’s
work with its own variables, unless the command brings a key, a file or a destination.

${table(['Variable', 'Default', 'Meaning'], variableRows())}

## Reasons

Each of these makes [the verdict](monitoring.md) \`at_risk\`. The remedies name commands of \`relay-ops\`.

${reasonTable(RISKS)}

Advice leaves the verdict as it is.

${reasonTable(ADVICE)}
`;

if (process.argv[1] === import.meta.filename) writeFileSync(REFERENCE, renderReference());
