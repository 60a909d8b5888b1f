import { RelayTables1798200000000 } from './1798200000000-relay-tables.js';

/** Oldest first. A released migration is never changed. */
export const MIGRATIONS = [RelayTables1798200000000];
