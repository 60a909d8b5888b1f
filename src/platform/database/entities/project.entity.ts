import { Column, Entity } from 'typeorm';
import { TimestampedEntity } from './timestamped.entity.js';

export const PROJECT_STATUSES = ['active', 'paused', 'completed'] as const;
export type ProjectStatus = (typeof PROJECT_STATUSES)[number];

@Entity('projects')
export class Project extends TimestampedEntity {
  @Column('text')
  name!: string;

  @Column('text', { nullable: true })
  description!: string | null;

  @Column('text', { nullable: true })
  workingDirectory!: string | null;

  @Column('text', { nullable: true })
  customerId!: string | null;

  @Column('text', { default: 'active' })
  status!: ProjectStatus;
}
