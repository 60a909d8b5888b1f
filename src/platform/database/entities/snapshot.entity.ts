import { Column, Entity, PrimaryColumn } from 'typeorm';
import { TimeColumn } from '../time-column.js';

export const SNAPSHOT_TYPES = ['manual', 'auto'] as const;
export type SnapshotType = (typeof SNAPSHOT_TYPES)[number];

export const SNAPSHOT_STATUSES = ['in_progress', 'completed', 'failed'] as const;
export type SnapshotStatus = (typeof SNAPSHOT_STATUSES)[number];

@Entity('snapshots')
export class Snapshot {
  @PrimaryColumn('text')
  id!: string;

  @Column('text')
  label!: string;

  @Column('text', { default: 'manual' })
  type!: SnapshotType;

  @Column('text', { default: 'in_progress' })
  status!: SnapshotStatus;

  @Column('text')
  filePath!: string;

  @Column('integer', { default: 0 })
  sizeBytes!: number;

  @Column('integer', { default: 0 })
  dbSizeBytes!: number;

  @Column('integer', { default: 0 })
  filesSizeBytes!: number;

  @Column('integer', { default: 0 })
  fileCount!: number;

  @Column('text', { nullable: true })
  error!: string | null;

  @TimeColumn()
  createdAt!: Date;
}
