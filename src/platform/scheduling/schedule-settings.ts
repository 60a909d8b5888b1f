import { applyDecorators } from '@nestjs/common';
import { ApiPropertyOptional } from '@nestjs/swagger';
import { Transform } from 'class-transformer';
import { IsIn, Matches, ValidateBy } from 'class-validator';
import { AsSettingText, MayBeOmitted } from '../http/validation.js';
import { INTERVAL_RULE, parseInterval } from '../../engine/policy/interval.js';

// The fields that the backup and the recovery schedule have in common, for their update DTOs.

export function SwitchSetting(description: string): PropertyDecorator {
  return applyDecorators(
    ApiPropertyOptional({
      description,
      oneOf: [{ type: 'boolean' }, { type: 'string' }],
      example: true,
    }),
    MayBeOmitted(),
    AsSettingText(),
    Transform(({ value }: { value: unknown }) =>
      typeof value === 'string' ? value.toLowerCase() : value,
    ),
    IsIn(['true', 'false'], { message: '$property must be true or false' }),
  );
}

/** @param offWords Words that are accepted in place of an interval, to turn the job off. */
export function IntervalSetting(
  description: string,
  example: string,
  offWords: string[] = [],
): PropertyDecorator {
  const rule = [INTERVAL_RULE, ...offWords].join(', or ');
  return applyDecorators(
    ApiPropertyOptional({ type: String, description: `${description}: ${rule}.`, example }),
    MayBeOmitted(),
    AsSettingText(),
    ValidateBy({
      name: 'isInterval',
      validator: {
        validate: (value) =>
          typeof value === 'string' &&
          value.length <= 200 &&
          (offWords.includes(value.toLowerCase()) || parseInterval(value) !== undefined),
        defaultMessage: () => `$property must be ${rule}`,
      },
    }),
  );
}

export function LimitSetting(description: string, example: number): PropertyDecorator {
  return applyDecorators(
    ApiPropertyOptional({
      description: `${description} 0 turns this off.`,
      oneOf: [{ type: 'integer', minimum: 0, maximum: 999_999 }, { type: 'string' }],
      example,
    }),
    MayBeOmitted(),
    AsSettingText(),
    Matches(/^\d{1,6}$/, { message: '$property must be a whole number from 0 to 999999' }),
  );
}
