import { Column, Entity, PrimaryColumn } from 'typeorm';
import { TimeColumn } from '../time-column.js';

export type NotificationType =
  | 'permission_required'
  | 'task_completed'
  | 'task_failed'
  | 'agent_message'
  | 'budget_alert'
  | 'context_proposal'
  | 'context_proposal_batch'
  | 'tier_limit';

@Entity('notifications')
export class Notification {
  @PrimaryColumn('text')
  id!: string;

  @Column('text', { nullable: true })
  taskId!: string | null;

  @Column('text')
  type!: NotificationType;

  @Column('text')
  title!: string;

  @Column('text', { nullable: true })
  body!: string | null;

  @Column('boolean', { default: false })
  read!: boolean;

  @Column('text', { nullable: true })
  toolName!: string | null;

  @Column('text', { nullable: true })
  toolInput!: string | null;

  @Column('text', { nullable: true })
  response!: string | null;

  @TimeColumn({ nullable: true })
  respondedAt!: Date | null;

  @TimeColumn()
  createdAt!: Date;
}
