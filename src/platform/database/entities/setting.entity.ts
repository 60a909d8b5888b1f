import { Column, Entity, PrimaryColumn } from 'typeorm';
import { TimeColumn } from '../time-column.js';

@Entity('settings')
export class Setting {
  @PrimaryColumn('text')
  key!: string;

  @Column('text')
  value!: string;

  @TimeColumn()
  updatedAt!: Date;
}
