import { Column, Entity } from 'typeorm';
import { TimestampedEntity } from './timestamped.entity.js';

export type CustomerStatus = 'active' | 'archived';

@Entity('customers')
export class Customer extends TimestampedEntity {
  @Column('text')
  name!: string;

  @Column('text')
  slug!: string;

  @Column('text', { default: 'active' })
  status!: CustomerStatus;

  @Column('text', { nullable: true })
  industry!: string | null;

  @Column('text', { nullable: true })
  notes!: string | null;

  @Column('text', { nullable: true })
  sampleSource!: string | null;

  @Column('text', { nullable: true })
  sampleState!: string | null;

  @Column('text', { nullable: true })
  sampleSeedHash!: string | null;
}
