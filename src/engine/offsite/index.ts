// This is all that code outside the engine may import of vaults and bundles.

export { LATEST, isSameCell } from './bundle/name.js';
export type { BundleChoice } from './bundle/reader.js';
export { addressOf, keyFileOf } from './bundle/setup.js';
export {
  type BundleAnswer,
  type BundleView,
  type RecoveryStatus,
  SETTING_SOURCES,
} from './bundle/bundles.js';
export { Bundles } from './bundle/bundles.js';
export { createKeyFile } from './bundle/key-file.js';
export {
  AUTH_INTEGRITY,
  DB_INTEGRITY,
  type ExplainedReceipt,
  OPERATIONS,
  RECEIPT_FORMAT,
  type Receipt,
  STATUSES,
} from './bundle/receipts.js';
export { type Failure, recoveryError, toRecoveryError } from './bundle/errors.js';
export { type ServerSetup, publishSetup, readServerSetup } from './bundle/setup.js';
export { addressText, parseAddress, resolveAddress } from './destinations/address.js';
export type { DestinationView } from './target.js';
export type { TakeOverOrder, TakeOverReport } from './take-over.js';
export type { PointChoice } from './vault/choose.js';
export {
  hasIdentityFile,
  holdIdentityText,
  readIdentityFile,
  readIdentityText,
} from './vault/identity-file.js';
export type { ChainView, CheckReport, Listing, PointView } from './vault/inspection.js';
export type { Pruned } from './vault/prune.js';
export { locationOf } from './vault/registry.js';
export type { Restored } from './vault/restore.js';
export { vaultTasks } from './vault/session.js';
export type { FetchReport } from './vault/fetch.js';
export { VARIABLES_NAME } from './vault/registry.js';
export type { PushReport } from './vault/operations.js';
export type { VaultView } from './vault/target.js';
export { createVaultKey } from './vault/identity-file.js';
export { VaultVisit } from './vault/visit.js';
export { Vaults } from './vault/vaults.js';
export { recordOwner, type VaultBelow, vaultsBelow } from './vault/prefix.js';
