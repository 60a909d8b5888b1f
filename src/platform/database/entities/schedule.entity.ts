import { Column, Entity } from 'typeorm';
import { TimeColumn } from '../time-column.js';
import { TimestampedEntity } from './timestamped.entity.js';

export type ScheduleStatus = 'active' | 'paused' | 'completed' | 'expired';

export type ScheduleType = 'scheduled' | 'heartbeat';

@Entity('schedules')
export class Schedule extends TimestampedEntity {
  @Column('text', { nullable: true })
  projectId!: string | null;

  @Column('text')
  name!: string;

  @Column('text')
  prompt!: string;

  @Column('text')
  cronExpression!: string;

  @Column('boolean', { default: true })
  recurs!: boolean;

  @Column('text', { default: 'active' })
  status!: ScheduleStatus;

  @Column('text', { default: 'scheduled' })
  type!: ScheduleType;

  @Column('text', { nullable: true, default: 'UTC' })
  activeTimezone!: string | null;

  @Column('text', { nullable: true })
  assignedAgent!: string | null;

  @Column('text', { nullable: true })
  agentProfile!: string | null;

  @Column('text', { nullable: true })
  heartbeatChecklist!: string | null;

  @Column('text', { nullable: true })
  deliveryChannels!: string | null;

  @Column('text', { nullable: true })
  successCriteria!: string | null;

  @Column('text', { nullable: true })
  lastFailureReason!: string | null;

  @Column('integer', { default: 0 })
  firingCount!: number;

  @Column('integer', { default: 0 })
  suppressionCount!: number;

  @Column('integer', { default: 0 })
  heartbeatSpentToday!: number;

  @Column('integer', { default: 0 })
  failureStreak!: number;

  @Column('integer', { default: 0 })
  turnBudgetBreachStreak!: number;

  @Column('integer', { nullable: true })
  maxFirings!: number | null;

  @Column('integer', { nullable: true })
  activeHoursStart!: number | null;

  @Column('integer', { nullable: true })
  activeHoursEnd!: number | null;

  @Column('integer', { nullable: true })
  heartbeatBudgetPerDay!: number | null;

  @Column('integer', { nullable: true })
  avgTurnsPerFiring!: number | null;

  @Column('integer', { nullable: true })
  lastTurnCount!: number | null;

  @Column('integer', { nullable: true })
  maxTurns!: number | null;

  @Column('integer', { nullable: true })
  maxRunDurationSec!: number | null;

  @TimeColumn({ nullable: true })
  expiresAt!: Date | null;

  @TimeColumn({ nullable: true })
  lastFiredAt!: Date | null;

  @TimeColumn({ nullable: true })
  nextFireAt!: Date | null;

  @TimeColumn({ nullable: true })
  lastActionAt!: Date | null;

  @TimeColumn({ nullable: true })
  heartbeatBudgetResetAt!: Date | null;

  @TimeColumn({ nullable: true })
  maxTurnsSetAt!: Date | null;
}
