import { ApiPropertyOptional } from '@nestjs/swagger';
import { Type } from 'class-transformer';
import { IsInt, Max, Min } from 'class-validator';
import type { Response } from 'express';

const MAX_PAGE_SIZE = 1000;
const TOTAL_HEADER = 'X-Total-Count';

export class PageQuery {
  @ApiPropertyOptional({ type: 'integer', minimum: 1, maximum: MAX_PAGE_SIZE, default: 100 })
  @Type(() => Number)
  @IsInt()
  @Min(1)
  @Max(MAX_PAGE_SIZE)
  limit = 100;

  @ApiPropertyOptional({ type: 'integer', minimum: 0, default: 0 })
  @Type(() => Number)
  @IsInt()
  @Min(0)
  @Max(Number.MAX_SAFE_INTEGER)
  offset = 0;
}

export interface Page<Item> {
  items: Item[];
  total: number;
}

/** For `@ApiOkResponse({ headers })` of a route that answers with `pageBody`. */
export const PAGE_HEADERS = {
  [TOTAL_HEADER]: {
    description: 'How many items match, on all pages.',
    schema: { type: 'integer' },
  },
} as const;

/** Relay's lists are bare arrays, so the total travels in a header. */
export function pageBody<Item>(response: Response, { items, total }: Page<Item>): Item[] {
  response.set(TOTAL_HEADER, String(total));
  return items;
}
