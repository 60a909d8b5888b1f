import { Column, Entity } from 'typeorm';
import { TimestampedEntity } from './timestamped.entity.js';

export type ConversationStatus = 'active' | 'archived';

@Entity('conversations')
export class Conversation extends TimestampedEntity {
  @Column('text', { nullable: true })
  projectId!: string | null;

  @Column('text', { nullable: true })
  title!: string | null;

  @Column('text')
  runtimeId!: string;

  @Column('text', { nullable: true })
  modelId!: string | null;

  @Column('text', { default: 'active' })
  status!: ConversationStatus;

  @Column('text', { nullable: true })
  sessionId!: string | null;

  @Column('text', { nullable: true })
  contextScope!: string | null;

  @Column('text', { nullable: true })
  activeSkillId!: string | null;

  @Column('text', { nullable: true, default: '[]' })
  activeSkillIds!: string | null;

  @Column('text', { nullable: true })
  parentConversationId!: string | null;

  @Column('text', { nullable: true })
  branchedFromMessageId!: string | null;
}
