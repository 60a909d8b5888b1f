import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import Database from 'better-sqlite3';
import { cleanUp, tempDirectory } from './cleanup.js';
import { Command, listening, serveArguments, type Variables } from './process.js';
import { mayRunWarm, runWarm, WarmCommand } from './warm-command.js';

/** A data directory, seen from outside as another program sees it. */
export class CellFolder {
  constructor(readonly root = tempDirectory()) {}

  path(...segments: string[]): string {
    return join(this.root, ...segments);
  }

  write(path: string, content: string | Uint8Array): void {
    mkdirSync(dirname(this.path(path)), { recursive: true });
    writeFileSync(this.path(path), content);
  }

  read(path: string): string {
    return readFileSync(this.path(path), 'utf8');
  }

  /** Runs one statement on a connection of its own. */
  sql(statement: string, ...parameters: unknown[]) {
    const db = new Database(this.path('relay.db'), { fileMustExist: true });
    try {
      const prepared = db.prepare(statement);
      return prepared.reader ? prepared.all(...parameters) : [prepared.run(...parameters)];
    } finally {
      db.close();
    }
  }

  insert(table: string, row: Record<string, unknown>): void {
    const columns = Object.keys(row);
    this.sql(
      `INSERT INTO ${table} (${columns}) VALUES (${columns.map(() => '?')})`,
      ...Object.values(row),
    );
  }

  /** Serves this Cell from another process, for tests of signals, crashes and the environment. */
  async serve(variables: Variables = {}, launcher: string[] = []) {
    const args = serveArguments(this.root);
    if (!mayRunWarm(variables, launcher)) {
      const command = new Command(args, variables, '', launcher);
      cleanUp(() => command.stop('SIGKILL'));
      return listening(command);
    }
    const command = new WarmCommand(args, variables, { launcher });
    cleanUp(async () => {
      // A server that stops in good time leaves its process to the next test.
      const timer = setTimeout(() => void command.stop('SIGKILL'), 2_000);
      await command.stop().finally(() => clearTimeout(timer));
    });
    return listening(command);
  }

  /** Runs a command on this Cell, in a process that has the program loaded already. */
  run(args: string[], variables: Variables = {}, input?: string) {
    return runWarm(args, { RELAY_DATA_DIR: this.root, ...variables }, input);
  }
}
