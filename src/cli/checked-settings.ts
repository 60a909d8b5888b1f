import type { Type } from '@nestjs/common';
import { DtoValidationPipe } from '../platform/http/validation.js';

/** By the rules of the route, also while no server runs. */
export async function checkedSettings<Dto>(rules: Type<Dto>, typed: object): Promise<Dto> {
  return (await new DtoValidationPipe().transform(typed, { type: 'body', metatype: rules })) as Dto;
}
