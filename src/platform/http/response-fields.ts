import { ApiProperty } from '@nestjs/swagger';

// Reflection sees `string | null` as an object and every number as a float, so these say the type.

export const ApiInteger = (description?: string) => ApiProperty({ type: 'integer', description });

export const ApiNullable = (type: 'string' | 'integer' | 'number', description?: string) =>
  ApiProperty({ type, nullable: true, description });

export const ApiNullableTime = () =>
  ApiProperty({ type: String, format: 'date-time', nullable: true });
