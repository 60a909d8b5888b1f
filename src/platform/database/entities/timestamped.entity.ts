import { PrimaryColumn } from 'typeorm';
import { TimeColumn } from '../time-column.js';

export abstract class TimestampedEntity {
  @PrimaryColumn('text')
  id!: string;

  @TimeColumn()
  createdAt!: Date;

  @TimeColumn()
  updatedAt!: Date;
}
