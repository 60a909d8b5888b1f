import { Column, Entity, PrimaryColumn } from 'typeorm';
import { TimeColumn } from '../time-column.js';

@Entity('agent_logs')
export class AgentLog {
  @PrimaryColumn('text')
  id!: string;

  @Column('text', { nullable: true })
  taskId!: string | null;

  @Column('text')
  agentType!: string;

  @Column('text')
  event!: string;

  @Column('text', { nullable: true })
  payload!: string | null;

  @TimeColumn()
  timestamp!: Date;
}
