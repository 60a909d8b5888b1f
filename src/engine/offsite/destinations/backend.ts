export interface StoredObject {
  name: string;
  sizeBytes: number;
  /** It is in milliseconds, by the store's clock. */
  modifiedAt: number;
  /** Only a file has this time, which, unlike `modifiedAt`, its writer cannot set. */
  changedAt?: number;
  /**
   * Set unless it can be read at once. `archive` storage must be asked to restore it, which takes
   * hours. Storage that is `tiered` may have archived it: a listing does not say, and `stat` does.
   */
  storage?: 'archive' | 'tiered';
}

/** How an object's bytes were lost for good. */
export type Destruction = 'overwrite' | 'delete';

export interface Page {
  objects: StoredObject[];
  /** The names that lead further down, without their last slash. */
  folders?: string[];
  /** Where the next page starts, if there is one. */
  cursor?: string;
}

export interface Download {
  /** It is the size of the whole object, also when a range is read. */
  sizeBytes: number;
  content: AsyncIterable<Buffer>;
}

export interface Range {
  start: number;
  /** The first byte that is not wanted. */
  end?: number;
}

/** One try at a request. It is given up unless it ends, or calls `alive`, in time. */
export interface Attempt {
  signal: AbortSignal;
  alive(): void;
}

export interface Body {
  sizeBytes: number;
  /** The hash is in base64. */
  md5(): Promise<string>;
  /** The bytes, at the pace that is allowed. Each one taken is a sign of life. */
  send(attempt: Attempt): AsyncIterable<Uint8Array>;
}

/**
 * `absent` stores nothing under a name that is taken. So does `new`, but its name was only just made,
 * so a store that takes no conditions is not asked for it first.
 */
export type Condition = 'none' | 'absent' | 'new';

/** An object that is written in parts, of which all but the last have `partBytes`. */
export interface Upload {
  writePart(index: number, body: Body, attempt: Attempt): Promise<void>;
  finish(attempt: Attempt): Promise<void>;
  abort(attempt: Attempt): Promise<void>;
}

/**
 * A kind of store. Each method makes one try, and can safely be tried again.
 * `Destination` adds the deadlines, the retries and the pace.
 */
export interface Backend {
  readonly partBytes: number;
  prepare(): Promise<void>;
  list(prefix: string, cursor: string | undefined, attempt: Attempt): Promise<Page>;
  stat(name: string, attempt: Attempt): Promise<StoredObject | undefined>;
  /** `version` differs once the object has been replaced. */
  get(
    name: string,
    range: Range,
    attempt: Attempt,
  ): Promise<(Download & { version: string }) | undefined>;
  put(name: string, body: Body, condition: Condition, attempt: Attempt): Promise<boolean>;
  beginUpload(name: string, attempt: Attempt): Promise<Upload>;
  /** The name under which an object waits for its check, until `publish`. */
  draftName(name: string): string;
  publish(name: string): Promise<void>;
  remove(name: string, attempt: Attempt): Promise<void>;
  removeUnfinished(name: string, attempt: Attempt): Promise<void>;
  keepsVersions(attempt: Attempt): Promise<boolean | undefined>;
  /** Tries to replace an existing object with `body`, and to delete it. */
  tryToDestroy(name: string, body: Body, attempt: Attempt): Promise<Destruction | undefined>;
  /** @param hasFailed The store refused the work, or did not answer. */
  close(hasFailed: boolean): void;
}
