import { z } from 'zod';

const MAX_FAILURES = 100;

/** These say that the stored bytes are bad, and not just that they could not be checked. */
const DAMAGE =
  /^SNAPSHOT_(ARTIFACT_|MANIFEST_INVALID)|_(TRUNCATED|FORMAT_UNSUPPORTED|HEADER_INVALID|AUTHENTICATION_FAILED|ENTRY_REFUSED|DATABASE_CORRUPT|SECRET_ROOT_MISMATCH|FILE_ARCHIVE_INVALID)$|_PAYLOAD_/;

/** A verification that passes does not do what these failed at. */
const OF_EXTRACTION = /_(FILE_ARCHIVE_\w+|DISK_FULL)$/;

export const bundleFailureSchema = z.object({
  operation: z.enum(['create', 'verify', 'drill']),
  at: z.string(),
  reasonCode: z.string(),
  /** Of a check that had a stored bundle before it. */
  bundleFile: z.string().optional(),
  place: z.string().optional(),
  damaged: z.boolean(),
  /** A newer bundle has passed since, so the Cell no longer rests on this one. */
  superseded: z.boolean(),
});
export type BundleFailure = z.infer<typeof bundleFailureSchema>;

export interface BundleOutcome extends Omit<BundleFailure, 'damaged' | 'superseded'> {
  succeeded: boolean;
  /** The key is known not to be that of the bundle, so its refusal says nothing of the bytes. */
  wrongKey?: boolean;
}

/**
 * The failures that still stand after `outcome`, newest first. Only a like or a better success ends
 * one: an older bundle that passes says nothing of a newer one.
 * @param order The names of the bundles at the outcome's place, newest first.
 */
export function failuresAfter(
  failures: readonly BundleFailure[],
  { succeeded, wrongKey, ...outcome }: BundleOutcome,
  order: readonly string[],
): BundleFailure[] {
  const creates = outcome.operation === 'create';
  const isSame = ({ operation, bundleFile, place = outcome.place }: BundleFailure) =>
    (operation === 'create') === creates &&
    bundleFile === outcome.bundleFile &&
    (!bundleFile || place === outcome.place);
  const outlasts = ({ operation, reasonCode }: BundleFailure) =>
    operation === 'drill' && outcome.operation !== 'drill' && OF_EXTRACTION.test(reasonCode);

  if (!succeeded) {
    const damaged = !creates && !wrongKey && DAMAGE.test(outcome.reasonCode);
    // Damage that was seen is not forgotten because a later check could not even begin.
    const older = failures.filter(
      (one) => !isSame(one) || outlasts(one) || (one.damaged && !damaged),
    );
    return [{ ...outcome, damaged, superseded: false }, ...older].slice(0, MAX_FAILURES);
  }
  const place = order.indexOf(outcome.bundleFile ?? '');
  return failures.flatMap((failure) => {
    if (failure.operation === 'create') return creates ? [] : [failure];
    if (outlasts(failure)) return [failure];
    if (!failure.bundleFile || isSame(failure)) return [];
    const isNewer = creates || (place >= 0 && place < order.indexOf(failure.bundleFile));
    if (!isNewer) return [failure];
    return failure.damaged ? [{ ...failure, superseded: true }] : [];
  });
}
