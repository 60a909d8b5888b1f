import type { HashedFile } from '../io/hashed-file.js';
import { gzipMember, looksCompressible } from './gzip.js';

/**
 * The last member of every part: the tar end marker alone. It is fixed, not made by zlib, so that
 * its length is part of the format. Parts joined without it, plus one, are a single tar.gz.
 */
export const END_MEMBER = Buffer.from(
  '1f8b080000000000020363601805a360148c5400002eafb5ef00040000',
  'hex',
);

/** Filled and emptied within one synchronous call, so all of a thread's parts can share it. */
const member = Buffer.allocUnsafeSlow(1024 * 1024);

/** Writes a tar stream as gzip members: compressed where that pays, stored where it does not. */
export class PartWriter {
  private length = 0;
  private compress = true;

  constructor(private readonly file: HashedFile) {}

  /** Headers and padding go into whatever member is open. */
  writeFraming(data: Buffer): void {
    for (let offset = 0; offset < data.length;) {
      const copied = data.copy(member, this.length, offset);
      offset += copied;
      this.length += copied;
      if (this.length === member.length) this.flush();
    }
  }

  writeContent(data: Buffer): void {
    const compress = looksCompressible(data);
    if (compress !== this.compress) this.flush();
    this.compress = compress;
    this.writeFraming(data);
  }

  end(): void {
    this.flush();
    this.file.write(END_MEMBER);
  }

  private flush(): void {
    if (this.length > 0)
      this.file.write(gzipMember(member.subarray(0, this.length), this.compress));
    this.length = 0;
  }
}
