import { pathToFileURL } from 'node:url';
import { CodedError, type ErrorKind, stackOf, toCodedError } from '../errors.js';
import { packagePath } from '../package-info.js';

type Task = (...args: never[]) => unknown;

/** Calls an exported function of `Module` in a worker. Arguments and result are cloned. */
export type TaskRunner<Module> = <Name extends keyof Module & string>(
  name: Name,
  ...args: Module[Name] extends Task ? Parameters<Module[Name]> : never
) => Promise<Module[Name] extends Task ? Awaited<ReturnType<Module[Name]>> : never>;

export interface TaskCall {
  /** Path of the built module, from `src/`. */
  module: string;
  name: string;
  args: unknown[];
}

/** A thrown error loses its own properties between threads, so it travels as data. */
interface TaskFailure {
  kind: ErrorKind;
  code: string;
  message: string;
  detail?: string;
  fields?: Record<string, unknown>;
  isTransient: boolean;
  stack?: string;
}

export type TaskOutcome = { value: unknown } | { failure: TaskFailure };

/** Where a pool's tasks run. */
export interface Executor {
  run(call: TaskCall): Promise<TaskOutcome>;
  /** Ends its running tasks at once. */
  close(): Promise<void>;
}

/** A worker ends after this long without a task. The steps of one operation are never so far apart. */
export const IDLE_MS = 20_000;

type TaskModule = Record<string, ((...args: unknown[]) => unknown) | undefined>;

const loaded = new Map<string, TaskModule>();

export async function perform({ module, name, args }: TaskCall): Promise<TaskOutcome> {
  try {
    if (!loaded.has(module)) {
      const url = pathToFileURL(packagePath('dist/src', module));
      loaded.set(module, (await import(url.href)) as TaskModule);
    }
    const task = loaded.get(module)?.[name];
    if (!task) throw new Error(`${module} exports no task named ${name}`);
    return { value: await task(...args) };
  } catch (error) {
    return failureOf(error);
  }
}

export function failureOf(error: unknown): TaskOutcome {
  const { kind, code, message, detail, fields, isTransient } = toCodedError(error);
  return { failure: { kind, code, message, detail, fields, isTransient, stack: stackOf(error) } };
}

export function valueOf(outcome: TaskOutcome): unknown {
  if ('value' in outcome) return outcome.value;
  const { kind, code, message, stack, ...context } = outcome.failure;
  throw Object.assign(new CodedError(kind, code, message, context), { stack });
}

export function taskRunner<Module>(
  module: string,
  send: (call: TaskCall) => Promise<TaskOutcome>,
): TaskRunner<Module> {
  const run = async (name: string, ...args: unknown[]) =>
    valueOf(await send({ module, name, args }));
  return run as TaskRunner<Module>;
}
