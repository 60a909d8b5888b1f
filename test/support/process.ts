import { type ChildProcess, spawn } from 'node:child_process';
import { once } from 'node:events';
import { fileURLToPath } from 'node:url';
import { Http } from './http.js';

// Free of jest, so that the benchmark and the torture run share it.

export const PROJECT_ROOT = fileURLToPath(new URL('../..', import.meta.url));
export const BUILT_COMMAND = `${PROJECT_ROOT}dist/src/main.js`;

export type Variables = Record<string, string | undefined>;

/** This machine's environment without anything that would configure the program or reach AWS. */
export function cleanEnvironment(variables: Variables = {}): Variables {
  const foreign =
    /^(RELAY_|AWS_|ANTHROPIC_|OPENAI_|CLAUDE_|OLLAMA_|LITELLM_|LMSTUDIO_|NODE_(ENV|EXTRA_CA_CERTS)$|PORT$)/;
  const inherited = Object.entries(process.env).filter(([name]) => !foreign.test(name));
  const ownHome = variables.HOME ? { XDG_CONFIG_HOME: undefined } : {};
  return {
    ...Object.fromEntries(inherited),
    AWS_EC2_METADATA_DISABLED: 'true',
    ...ownHome,
    ...variables,
  };
}

export interface Finished {
  code: number | null;
  stdout: string;
  stderr: string;
}

/** Root ignores file modes, unless this program starts it without the capabilities to. */
export const OBEYING_MODES =
  process.getuid?.() === 0
    ? ['setpriv', '--bounding-set=-dac_override,-dac_read_search,-fowner']
    : [];

/** The built command as a child process, with all that it has printed. */
export class Command {
  readonly child: ChildProcess;
  readonly finished: Promise<Finished>;
  stdout = '';
  stderr = '';

  constructor(args: string[], variables: Variables = {}, input = '', launcher: string[] = []) {
    const [program = '', ...rest] = [...launcher, process.execPath, BUILT_COMMAND, ...args];
    this.child = spawn(program, rest, {
      env: cleanEnvironment(variables),
    });
    this.child.stdout?.setEncoding('utf8').on('data', (text: string) => (this.stdout += text));
    this.child.stderr?.setEncoding('utf8').on('data', (text: string) => (this.stderr += text));
    this.child.stdin?.on('error', () => undefined).end(input);
    this.finished = once(this.child, 'close').then(() => ({
      code: this.child.exitCode,
      stdout: this.stdout,
      stderr: this.stderr,
    }));
  }

  stop(signal: NodeJS.Signals = 'SIGTERM'): Promise<Finished> {
    this.child.kill(signal);
    return this.finished;
  }
}

export function runCommand(
  args: string[],
  variables?: Variables,
  input?: string,
): Promise<Finished> {
  return new Command(args, variables, input).finished;
}

export interface ServerProcess {
  command: Command;
  http: Http;
}

export const serveArguments = (root: string) => ['serve', '--data-dir', root, '--port', '0'];

/** Starts `relay-ops serve` on a free port and waits for its banner. */
export function serveProcess(
  root: string,
  variables: Variables = {},
  launcher: string[] = [],
): Promise<ServerProcess> {
  return listening(new Command(serveArguments(root), variables, '', launcher));
}

export async function listening(command: Command): Promise<ServerProcess> {
  const url = await new Promise<string>((resolve, reject) => {
    const look = () => {
      const address = /is listening on (\S+)/.exec(command.stdout)?.[1];
      if (!address) return;
      command.child.stdout?.off('data', look);
      resolve(address);
    };
    command.child.stdout?.on('data', look);
    void command.finished.then(({ stderr }) =>
      reject(new Error(`The server did not start: ${stderr}`)),
    );
  });
  return { command, http: new Http(url) };
}
