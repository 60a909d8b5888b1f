import { Column, Entity } from 'typeorm';
import { TimestampedEntity } from './timestamped.entity.js';

@Entity('user_table_rows')
export class UserTableRow extends TimestampedEntity {
  @Column('text')
  tableId!: string;

  @Column('text', { default: '{}' })
  data!: string;

  @Column('text', { nullable: true })
  dataHash!: string | null;

  @Column('integer')
  position!: number;

  @Column('text', { nullable: true, default: 'user' })
  createdBy!: string | null;

  @Column('text', { nullable: true })
  sampleSource!: string | null;

  @Column('text', { nullable: true })
  sampleState!: string | null;

  @Column('text', { nullable: true })
  sampleSeedHash!: string | null;
}
