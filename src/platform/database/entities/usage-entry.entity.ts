import { Column, Entity, PrimaryColumn } from 'typeorm';
import { TimeColumn } from '../time-column.js';

export const USAGE_ACTIVITY_TYPES = [
  'task_run',
  'task_resume',
  'workflow_step',
  'scheduled_firing',
  'task_assist',
  'profile_test',
  'pattern_extraction',
  'context_summarization',
  'chat_turn',
  'profile_assist',
  'manual_force_bypass',
] as const;
export type UsageActivityType = (typeof USAGE_ACTIVITY_TYPES)[number];

export const USAGE_STATUSES = [
  'completed',
  'failed',
  'cancelled',
  'blocked',
  'unknown_pricing',
] as const;
export type UsageStatus = (typeof USAGE_STATUSES)[number];

export const USAGE_COMPLETENESS_LEVELS = ['complete', 'partial', 'unavailable'] as const;
export type UsageCompleteness = (typeof USAGE_COMPLETENESS_LEVELS)[number];

@Entity('usage_ledger')
export class UsageEntry {
  @PrimaryColumn('text')
  id!: string;

  @Column('text', { nullable: true })
  taskId!: string | null;

  @Column('text', { nullable: true })
  workflowId!: string | null;

  @Column('text', { nullable: true })
  scheduleId!: string | null;

  @Column('text', { nullable: true })
  projectId!: string | null;

  @Column('text', { nullable: true })
  customerId!: string | null;

  @Column('text')
  activityType!: UsageActivityType;

  @Column('text')
  runtimeId!: string;

  @Column('text')
  providerId!: string;

  @Column('text', { nullable: true })
  modelId!: string | null;

  @Column('text')
  status!: UsageStatus;

  @Column('integer', { nullable: true })
  inputTokens!: number | null;

  @Column('integer', { nullable: true })
  outputTokens!: number | null;

  @Column('integer', { nullable: true })
  totalTokens!: number | null;

  @Column('integer', { nullable: true })
  costMicros!: number | null;

  @Column('text', { nullable: true })
  pricingVersion!: string | null;

  @Column('text', { default: 'partial' })
  usageCompleteness!: UsageCompleteness;

  @Column('text', { nullable: true })
  usageSource!: string | null;

  @Column('text', { nullable: true })
  usageDetails!: string | null;

  @TimeColumn()
  startedAt!: Date;

  @TimeColumn()
  finishedAt!: Date;
}
