/** Where off-site copies are kept. It is plain data, so that it can be stored. */
export type Address = FolderAddress | S3Address;

export interface FolderAddress {
  kind: 'folder';
  path: string;
}

export interface S3Address extends S3Access {
  kind: 's3';
  bucket: string;
  /** It is empty, or ends in a slash. */
  prefix: string;
}

/** What is not given here comes from the AWS variables and files. */
export interface S3Access {
  endpoint?: string;
  profile?: string;
  region?: string;
  pathStyle?: boolean;
}

/** A profile that the address names outranks the variable, which may be meant for another store. */
export function caBundleOf({ profile }: S3Access, ofProfile?: string): string | undefined {
  return [profile && ofProfile, process.env.AWS_CA_BUNDLE, ofProfile].find(Boolean);
}
