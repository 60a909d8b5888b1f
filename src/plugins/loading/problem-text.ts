import type { Problem } from './problems.js';

// Shared by the commands and the console, so it imports nothing at run time.

export const SERVERS_FILE = '.mcp.json';

/** Its other items load all the same, as they do in Relay. */
export function hasBrokenTools({ problems }: { problems: Problem[] }): boolean {
  return problems.some(({ file }) => file === SERVERS_FILE);
}

export function describeProblem({ file, field, message, advice }: Problem): string {
  return `${[file, field, message].filter(Boolean).join(': ')}. ${advice}`;
}
