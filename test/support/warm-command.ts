import { type ChildProcess, spawn } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import type { Socket } from 'node:net';
import {
  cleanEnvironment,
  type Finished,
  OBEYING_MODES,
  PROJECT_ROOT,
  runCommand,
  type Variables,
} from './process.js';

const MAX_IDLE = 5;
/** The program reads these anew for each command. Libraries and threads may remember any other. */
const READ_EACH_TIME = /^(RELAY_|AWS_|XDG_CONFIG_HOME$|HOME$|PATH$|PORT$|PWD$|OLDPWD$|SHLVL$|_$)/;

interface WarmProcess {
  /** Its launcher, and the variables that it was started with. */
  setup: string;
  child: ChildProcess;
  hasServed?: boolean;
}

/** They live outside Jest's sandbox, so the spec files of one Jest worker share them. */
const idle: WarmProcess[] = (globalThis.outside.warmProcesses ??= []);

interface Options {
  launcher?: string[];
  cwd?: string;
  /** It is called once the command reads its standard input. */
  input?: () => string | Promise<Buffer>;
}

/** A preloaded library or an unknown launcher may keep state, so it gets a process of its own. */
export const mayRunWarm = (variables: Variables, launcher: string[] = []) =>
  !variables.NODE_OPTIONS &&
  !variables.LD_PRELOAD &&
  (launcher.length === 0 || launcher === OBEYING_MODES);

/**
 * Behaves like `Command`, but its process stays for a later command unless it was killed. Loading the
 * program is most of what a command costs: one second, and nearly three for a server.
 *
 * It is not the test's own process, where a command would share the server's credentials, locks and
 * event loop. A test of how the process itself starts or ends needs `Command`.
 */
export class WarmCommand {
  readonly child: ChildProcess;
  readonly finished: Promise<Finished>;
  readonly output = { stdout: Buffer.alloc(0), stderr: Buffer.alloc(0) };
  private hasEnded = false;

  constructor(args: string[], variables: Variables, { launcher = [], cwd, input }: Options = {}) {
    const given = Object.entries(cleanEnvironment(variables)).filter(([, v]) => v !== undefined);
    const own = Object.fromEntries(given.filter(([name]) => READ_EACH_TIME.test(name)));
    const kept = Object.fromEntries(given.filter(([name]) => !READ_EACH_TIME.test(name)).sort());
    const warm = takeProcess(launcher, kept, args.includes('serve'));
    this.child = warm.child;
    const endMark = randomUUID();
    this.finished = this.follow(warm, endMark, input);
    this.child.send({ args, variables: own, cwd: cwd ?? PROJECT_ROOT, endMark });
  }

  get stdout(): string {
    return this.output.stdout.toString();
  }

  get stderr(): string {
    return this.output.stderr.toString();
  }

  stop(signal: NodeJS.Signals = 'SIGTERM'): Promise<Finished> {
    if (!this.hasEnded) this.child.kill(signal);
    return this.finished;
  }

  private async follow(warm: WarmProcess, endMark: string, input: Options['input']) {
    const { child } = warm;
    const ended = new Promise<{ code: number; isReusable: boolean }>((resolve) =>
      child.on('message', async (message: 'input' | { code: number; isReusable: boolean }) => {
        if (message !== 'input') resolve(message);
        else child.send({ input: Buffer.from((await input?.()) ?? '').toString('base64') });
      }),
    );
    const drained = (['stdout', 'stderr'] as const).map((name) => this.collect(name, endMark));
    const { code, isReusable } = await Promise.race([
      Promise.all(drained).then(() => ended),
      once(child, 'close').then(() => ({ code: child.exitCode, isReusable: false })),
    ]);
    this.hasEnded = true;
    if (isReusable) keepProcess(warm);
    else child.kill('SIGKILL');
    return { code, stdout: this.stdout, stderr: this.stderr };
  }

  private collect(name: 'stdout' | 'stderr', endMark: string): Promise<void> {
    return new Promise((resolve) =>
      this.child[name].on('data', (chunk: Buffer) => {
        const all = Buffer.concat([this.output[name], chunk]);
        const end = all.indexOf(endMark, -(chunk.length + endMark.length));
        this.output[name] = end < 0 ? all : all.subarray(0, end);
        if (end >= 0) resolve();
      }),
    );
  }
}

export function runWarm(args: string[], variables: Variables = {}, input = ''): Promise<Finished> {
  if (!mayRunWarm(variables)) return runCommand(args, variables, input);
  return new WarmCommand(args, variables, { input: () => input }).finished;
}

function takeProcess(launcher: string[], env: Variables, serves: boolean): WarmProcess {
  const setup = JSON.stringify([launcher, env]);
  const fitting = idle.filter((warm) => warm.setup === setup && warm.child.connected);
  const found = fitting.find(({ hasServed = false }) => hasServed === serves) ?? fitting[0];
  if (found) idle.splice(idle.indexOf(found), 1);
  const warm = found ?? { setup, child: start(launcher, env) };
  warm.hasServed ||= serves;
  for (const handle of handlesOf(warm.child)) handle.ref();
  return warm;
}

function keepProcess(warm: WarmProcess): void {
  const { child } = warm;
  child.removeAllListeners('message').removeAllListeners('close').removeAllListeners('error');
  for (const stream of [child.stdout, child.stderr]) stream.removeAllListeners('data');
  // An idle process must not keep Jest from ending, and it ends with its parent.
  for (const handle of handlesOf(child)) handle.unref();
  if (idle.push(warm) > MAX_IDLE) idle.shift().child.kill('SIGKILL');
}

const handlesOf = (child: ChildProcess) => [
  child,
  child.channel,
  child.stdout as Socket,
  child.stderr as Socket,
];

function start(launcher: string[], env: Variables): ChildProcess {
  const script = `${PROJECT_ROOT}test/support/warm-command.child.js`;
  const [program, ...rest] = [...launcher, process.execPath, script];
  return spawn(program, rest, {
    env: { ...env, PATH: process.env.PATH },
    stdio: ['ignore', 'pipe', 'pipe', 'ipc'],
  });
}
