import { AgentLog } from './agent-log.entity.js';
import { ChatMessage } from './chat-message.entity.js';
import { Conversation } from './conversation.entity.js';
import { Customer } from './customer.entity.js';
import { Document } from './document.entity.js';
import { DocumentReading } from './document-reading.entity.js';
import { Notification } from './notification.entity.js';
import { Project } from './project.entity.js';
import { Schedule } from './schedule.entity.js';
import { Setting } from './setting.entity.js';
import { Snapshot } from './snapshot.entity.js';
import { Task } from './task.entity.js';
import { UsageEntry } from './usage-entry.entity.js';
import { UserTable } from './user-table.entity.js';
import { UserTableColumn } from './user-table-column.entity.js';
import { UserTableRow } from './user-table-row.entity.js';
import { UserTableTemplate } from './user-table-template.entity.js';
import { Workflow } from './workflow.entity.js';

export const ENTITIES = [
  Customer,
  Project,
  Workflow,
  Schedule,
  Task,
  AgentLog,
  Notification,
  Conversation,
  ChatMessage,
  Document,
  DocumentReading,
  Setting,
  Snapshot,
  UsageEntry,
  UserTableTemplate,
  UserTable,
  UserTableColumn,
  UserTableRow,
];
