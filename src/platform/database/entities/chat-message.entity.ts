import { Column, Entity, PrimaryColumn } from 'typeorm';
import { TimeColumn } from '../time-column.js';

export const CHAT_MESSAGE_ROLES = ['user', 'assistant', 'system'] as const;
export type ChatMessageRole = (typeof CHAT_MESSAGE_ROLES)[number];

export const CHAT_MESSAGE_STATUSES = ['pending', 'streaming', 'complete', 'error'] as const;
export type ChatMessageStatus = (typeof CHAT_MESSAGE_STATUSES)[number];

@Entity('chat_messages')
export class ChatMessage {
  @PrimaryColumn('text')
  id!: string;

  @Column('text')
  conversationId!: string;

  @Column('text')
  role!: ChatMessageRole;

  @Column('text')
  content!: string;

  @Column('text', { nullable: true })
  metadata!: string | null;

  @Column('text', { default: 'complete' })
  status!: ChatMessageStatus;

  /** Epoch milliseconds. */
  @Column('integer', { nullable: true })
  rewoundAt!: number | null;

  @TimeColumn()
  createdAt!: Date;
}
