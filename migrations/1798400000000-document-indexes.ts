import { IndexMigration } from './index-migration.js';

/**
 * A row's times are stored behind its text, so without the first of these a list or a search reads
 * every text. The others spare a download and a deletion a scan of the table.
 */
export class DocumentIndexes1798400000000 extends IndexMigration {
  readonly name = 'DocumentIndexes1798400000000';

  protected readonly indexes = {
    relay_ops_documents_created: 'documents(created_at, id, updated_at, status)',
    relay_ops_documents_filename: 'documents(filename)',
    relay_ops_documents_storage_path: 'documents(storage_path)',
  };
}
