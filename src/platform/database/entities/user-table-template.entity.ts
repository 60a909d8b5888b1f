import { Column, Entity } from 'typeorm';
import { TimestampedEntity } from './timestamped.entity.js';

export const TEMPLATE_CATEGORIES = ['business', 'personal', 'pm', 'finance', 'content'] as const;
export type TemplateCategory = (typeof TEMPLATE_CATEGORIES)[number];

export type TemplateScope = 'system' | 'user';

@Entity('user_table_templates')
export class UserTableTemplate extends TimestampedEntity {
  @Column('text')
  name!: string;

  @Column('text', { nullable: true })
  description!: string | null;

  @Column('text')
  category!: TemplateCategory;

  @Column('text')
  columnSchema!: string;

  @Column('text', { nullable: true })
  sampleData!: string | null;

  @Column('text', { default: 'system' })
  scope!: TemplateScope;

  @Column('text', { nullable: true })
  icon!: string | null;
}
