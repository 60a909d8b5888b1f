/**
 * What opens a vault for a recipient. relay-ops can use the identity of a `classic` or a `post-quantum`
 * one. It can encrypt to `hardware`, which only that key's plugin decrypts, and to no `plugin` or `ssh` key.
 */
export type RecipientKind = 'classic' | 'post-quantum' | 'hardware' | 'plugin' | 'ssh';

/** Bech32 has a 1 only as the end of its prefix, so a second 1 follows a plugin's name. */
const KINDS: [RegExp, RecipientKind][] = [
  [/^(sk-)?(ssh|ecdsa)-/, 'ssh'],
  [/^age1pq1/, 'post-quantum'],
  [/^age1tag(pq)?1/, 'hardware'],
  [/^age1[a-z][a-z0-9-]{1,19}1[^1]{58,}$/, 'plugin'],
];

/** Text that is no recipient at all counts as `classic`, and fails that kind's checksum. */
export function kindOfRecipient(recipient: string): RecipientKind {
  return KINDS.find(([pattern]) => pattern.test(recipient))?.[1] ?? 'classic';
}

const MAKE_ONE = 'Make one with: relay-ops vault key create --out FILE';

/** Why nothing can be encrypted to these recipients. */
export function unusableRecipient(kinds: RecipientKind[]): string | undefined {
  if (kinds.includes('ssh'))
    return `one of those given is an SSH key. Its public half is no secret, and whoever knows a recipient can forge a point. Use an age key in its place. ${MAKE_ONE}`;
  if (kinds.includes('plugin'))
    return `one of those given needs an age plugin, such as a hardware key’s, and relay-ops runs none. Use an age key in its place, or beside one that key’s age1tag recipient. ${MAKE_ONE}`;
  return undefined;
}

/** Why relay-ops could neither drill nor restore what it encrypts to these recipients. */
export function undrillable(kinds: RecipientKind[]): string | undefined {
  return kinds.length > 0 && kinds.every((kind) => kind === 'hardware')
    ? `each recipient is a hardware key, whose identity relay-ops cannot use for a drill or a restore. Give an age key as a further recipient. ${MAKE_ONE}`
    : undefined;
}

/** What to know of recipients that do allow a drill. */
export function recipientCaveats(kinds: RecipientKind[]): string[] {
  const isMixed = kinds.includes('post-quantum') && kinds.includes('classic');
  return [
    kinds.includes('hardware') &&
      'One is a hardware key, which relay-ops cannot use. Keep the identity of another for drills and restores.',
    isMixed &&
      'Post-quantum and classic keys are mixed, and breaking the classic one opens everything. To resist a quantum computer, add the vault again with post-quantum keys alone.',
  ].filter((caveat) => caveat !== false);
}
