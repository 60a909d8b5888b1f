import { Column, Entity } from 'typeorm';
import { TimestampedEntity } from './timestamped.entity.js';

export const COLUMN_DATA_TYPES = [
  'text',
  'number',
  'date',
  'boolean',
  'select',
  'url',
  'email',
  'relation',
  'computed',
] as const;
export type ColumnDataType = (typeof COLUMN_DATA_TYPES)[number];

@Entity('user_table_columns')
export class UserTableColumn extends TimestampedEntity {
  @Column('text')
  tableId!: string;

  @Column('text')
  name!: string;

  @Column('text')
  displayName!: string;

  @Column('text')
  dataType!: ColumnDataType;

  @Column('integer')
  position!: number;

  @Column('boolean', { default: false })
  required!: boolean;

  @Column('text', { nullable: true })
  defaultValue!: string | null;

  @Column('text', { nullable: true })
  config!: string | null;
}
