import { pathToFileURL } from 'node:url';
import { type ErrorKind, stackOf, toCodedError } from '../errors.js';

export interface TaskCall {
  file: string;
  name: string;
  args: unknown[];
}

/** A thrown error loses its own properties between threads, so it travels as data. */
export interface TaskFailure {
  kind: ErrorKind;
  code: string;
  message: string;
  detail?: string;
  fields?: Record<string, unknown>;
  stack?: string;
}

export type TaskOutcome = { value: unknown } | { failure: TaskFailure };

type TaskModule = Record<string, ((...args: unknown[]) => unknown) | undefined>;

export default async function runTask({ file, name, args }: TaskCall): Promise<TaskOutcome> {
  try {
    const task = ((await import(pathToFileURL(file).href)) as TaskModule)[name];
    if (!task) throw new Error(`${file} exports no task named ${name}`);
    return { value: await task(...args) };
  } catch (error) {
    const { kind, code, message, detail, fields } = toCodedError(error);
    return { failure: { kind, code, message, detail, fields, stack: stackOf(error) } };
  }
}
