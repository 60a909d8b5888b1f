import { Column, Entity } from 'typeorm';
import { TimestampedEntity } from './timestamped.entity.js';

export type UserTableSource = 'manual' | 'imported' | 'agent' | 'template';

@Entity('user_tables')
export class UserTable extends TimestampedEntity {
  @Column('text', { nullable: true })
  projectId!: string | null;

  @Column('text')
  name!: string;

  @Column('text', { nullable: true })
  description!: string | null;

  @Column('text', { default: '[]' })
  columnSchema!: string;

  @Column('integer', { default: 0 })
  rowCount!: number;

  @Column('text', { default: 'manual' })
  source!: UserTableSource;

  @Column('text', { nullable: true })
  templateId!: string | null;
}
