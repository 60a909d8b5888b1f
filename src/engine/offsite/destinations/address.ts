/** Where off-site copies are kept. Plain data, so that it can be stored. */
export type Address = FolderAddress | S3Address;

export interface FolderAddress {
  kind: 'folder';
  path: string;
}

export interface S3Address extends S3Access {
  kind: 's3';
  bucket: string;
  /** Empty, or ending in a slash. */
  prefix: string;
}

/** What is not given here comes from the AWS variables and files. */
export interface S3Access {
  endpoint?: string;
  profile?: string;
  region?: string;
  pathStyle?: boolean;
}

/** An address as people type it. */
export function addressText(address: Address): string {
  if (address.kind === 'folder') return address.path;
  return `s3://${address.bucket}/${address.prefix}`.slice(0, -1);
}
