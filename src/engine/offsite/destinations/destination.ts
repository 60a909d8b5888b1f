/** Where bundles are kept. Plain data, so that it can be sent to a worker. */
export type Address = FolderAddress | S3Address;

export interface FolderAddress {
  kind: 'folder';
  path: string;
}

export interface S3Address {
  kind: 's3';
  bucket: string;
  /** Empty, or ending in a slash. */
  prefix: string;
  pathStyle?: boolean;
}

export interface StoredObject {
  name: string;
  sizeBytes: number;
}

export interface Download {
  sizeBytes: number;
  content: AsyncIterable<Buffer>;
}

/** A flat set of named objects. */
export interface Destination {
  /** Throws unless it looks as if objects can be stored. */
  prepare(): Promise<void>;
  list(): Promise<StoredObject[]>;
  /** Undefined if there is no such object. */
  read(name: string): Promise<Download | undefined>;
  /**
   * Stores an object durably. After a failure or a crash, `discard` clears what is left of it.
   * @param check Is given the stored copy, and may refuse it by throwing.
   */
  store(
    name: string,
    content: AsyncIterable<Buffer> | Iterable<Buffer>,
    check?: (stored: Download | undefined) => Promise<void>,
  ): Promise<void>;
  remove(name: string): Promise<void>;
  /** Removes an object whose storing may not have finished. */
  discard(name: string): Promise<void>;
  close?(): void;
}
