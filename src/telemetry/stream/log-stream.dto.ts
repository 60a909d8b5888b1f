import { Transform } from 'class-transformer';
import { ChoiceFilterField, IntegerField } from '../../platform/http/request-fields.js';
import { LogFilter } from '../logs/log.dto.js';

export class LogStreamQuery extends LogFilter {
  @Transform(({ value }) => (value === '' ? undefined : Number(value)))
  @IntegerField(100_000, {
    presence: 'optional',
    description: 'Start with the last so many matching rows, not with the whole log.',
  })
  tail?: number;

  /** Only on request: a client that parses the stream by hand would take such an event for a row. */
  @ChoiceFilterField(['true', 'false'])
  resets?: 'true' | 'false';
}
