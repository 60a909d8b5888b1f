import type { Address } from './address.js';
import { Destination, type DestinationOptions } from './destination.js';
import { FolderBackend } from './folder-backend.js';

/** The AWS SDK is large, so it is loaded only for an address that needs it. */
export async function withDestination<T>(
  address: Address,
  work: (destination: Destination) => Promise<T>,
  options?: DestinationOptions,
): Promise<T> {
  const backend =
    address.kind === 'folder'
      ? new FolderBackend(address.path)
      : await (await import('./s3-backend.js')).S3Backend.open(address);
  try {
    return await work(new Destination(backend, options));
  } finally {
    backend.close();
  }
}
