import type { Address, Destination } from './destination.js';
import { FolderDestination } from './folder-destination.js';

/** The AWS SDK is large, so it is loaded only for an address that needs it. */
export async function withDestination<T>(
  address: Address,
  work: (destination: Destination) => Promise<T>,
): Promise<T> {
  const destination: Destination =
    address.kind === 'folder'
      ? new FolderDestination(address.path)
      : new (await import('./s3-destination.js')).S3Destination(address);
  try {
    return await work(destination);
  } finally {
    destination.close?.();
  }
}
