// A record is a row that users know by a name. What belongs to it follows from the schema's foreign
// keys, so this file holds only what the schema does not say.

export const RECORD_KINDS = [
  'project',
  'task',
  'workflow',
  'conversation',
  'table',
  'schedule',
  'customer',
  'document',
] as const;
export type RecordKind = (typeof RECORD_KINDS)[number];

/** Each of these tables has the primary key `id`. */
export const RECORDS: Record<RecordKind, { table: string; nameColumn: string }> = {
  project: { table: 'projects', nameColumn: 'name' },
  task: { table: 'tasks', nameColumn: 'title' },
  workflow: { table: 'workflows', nameColumn: 'name' },
  conversation: { table: 'conversations', nameColumn: 'title' },
  table: { table: 'user_tables', nameColumn: 'name' },
  schedule: { table: 'schedules', nameColumn: 'name' },
  customer: { table: 'customers', nameColumn: 'name' },
  document: { table: 'documents', nameColumn: 'original_name' },
};

export interface RecordId {
  kind: RecordKind;
  id: string;
}

/** The kind of the records that a table holds, if it holds any. */
export function kindOfTable(table: string): RecordKind | undefined {
  return RECORD_KINDS.find((kind) => RECORDS[kind].table === table);
}

/** The column that names the rows of a table of records. */
export function nameColumnOf(table: string): string | undefined {
  const kind = kindOfTable(table);
  return kind && RECORDS[kind].nameColumn;
}

/** Relay keeps these links to an `id` without declaring a foreign key. */
export const UNDECLARED_LINKS = [
  { child: 'conversations', column: 'parent_conversation_id', parent: 'conversations' },
  { child: 'conversations', column: 'branched_from_message_id', parent: 'chat_messages' },
  { child: 'documents', column: 'message_id', parent: 'chat_messages' },
  { child: 'tasks', column: 'context_row_id', parent: 'user_table_rows' },
  { child: 'user_table_row_history', column: 'row_id', parent: 'user_table_rows' },
  { child: 'agent_messages', column: 'parent_message_id', parent: 'agent_messages' },
  { child: 'learned_context', column: 'proposal_notification_id', parent: 'notifications' },
] as const;

/** By parent table: Relay keeps these rows when the parent goes. It clears their link, or refuses to delete. */
const OUTLIVED_BY: Partial<Record<string, string[]>> = {
  tasks: ['documents', 'learned_context', 'agent_memory'],
  conversations: ['documents'],
  schedules: ['tasks', 'usage_ledger'],
  customers: ['projects', 'usage_ledger'],
  documents: ['user_table_imports'],
};

const OUTPUT_OF_TASKS = ['documents', 'learned_context'];

/** By parent table: what Relay deletes with a record of this kind, although it would otherwise stay. */
export const ALSO_DELETED: Partial<Record<RecordKind, Partial<Record<string, string[]>>>> = {
  project: { tasks: OUTPUT_OF_TASKS, projects: ['workshop_runs'] },
  workflow: { tasks: OUTPUT_OF_TASKS },
};

/** Whether a child goes with its parent, when that goes with a record of the kind `deleted`. */
export function goesWith(
  deleted: RecordKind,
  { child, parent, onDelete }: Record<'child' | 'parent' | 'onDelete', string>,
): boolean {
  if (ALSO_DELETED[deleted]?.[parent]?.includes(child)) return true;
  return !onDelete.startsWith('SET') && !OUTLIVED_BY[parent]?.includes(child);
}

const DERIVED_COLUMNS = new Map([
  ['user_tables', ['row_count']],
  ['documents', ['status', 'extracted_text', 'processed_path', 'processing_error']],
]);

/** Programs rewrite such a column by themselves, so a later value of it is nobody's work, and no conflict. */
export function isBookkeeping(table: string, column: string): boolean {
  return column === 'updated_at' || (DERIVED_COLUMNS.get(table)?.includes(column) ?? false);
}
